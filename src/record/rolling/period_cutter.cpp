#include "record/rolling/period_cutter.h"

#include <algorithm>
#include <cstdlib>

#include "model/books.h"
#include "model/moments.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

// The bpf engine hears of a thread that has woken only at its next interrupt.
constexpr int64_t kGraceNs = 100 * kMillisecond;
constexpr int64_t kGraceTicks = 3;
constexpr size_t kMostOpen = 64;
constexpr int64_t kSmallestClockStepNs = kSecond;

}  // namespace

PeriodCutter::PeriodCutter(const Profile& recording, Options options)
    : recording_(recording),
      options_(std::move(options)),
      first_clock_offset_ns_(unix_now_ns() - now_ns()) {}

int64_t PeriodCutter::number_of(int64_t time_ns) const {
  return std::clamp<int64_t>(time_ns, 0, options_.duration_ns.value_or(INT64_MAX) - 1) /
         options_.every_ns;
}

// The period of that time or, if that one is closed, the first that is not.
PeriodCutter::Open& PeriodCutter::open_at(int64_t time_ns) {
  const int64_t number = std::max(number_of(time_ns), first_unclosed_);
  if (const auto found = open_.find(number); found != open_.end()) return found->second;
  if (open_.size() >= kMostOpen && open_.begin()->first < number) close_oldest();

  // Over days the wall clock may be set, or the machine suspended.
  const int64_t step = unix_now_ns() - now_ns() - first_clock_offset_ns_;
  if (std::abs(step - clock_step_ns_) >= kSmallestClockStepNs) clock_step_ns_ = step;

  auto period = std::make_shared<Period>();
  Profile& profile = period->profile;
  profile.format = recording_.format;
  profile.info = recording_.info;
  profile.info.heap.reset();
  profile.info.quality = {0, 0, 0, 0, 0, 0, 0, 0};
  Open open{period, {recording_, profile}, number * options_.every_ns, clock_step_ns_};
  update(open);
  period->sink = options_.open(profile);
  return open_.emplace(number, std::move(open)).first->second;
}

void PeriodCutter::update(Open& open) const {
  Info& info = open.period->profile.info;
  // The first tick comes before the recording's clock is set.
  const std::optional<int64_t> start = recording_.info.start_unix_ns;
  info.start_unix_ns = start ? *start + open.start_ns + open.clock_step_ns : unix_now_ns();
  info.duration_ns = std::clamp<int64_t>(recording_.info.duration_ns.value_or(0) - open.start_ns, 0,
                                         options_.every_ns);
  info.omissions = recording_.info.omissions;
  const uint64_t lost_bytes = info.heap ? info.heap->lost_bytes : 0;
  info.heap = recording_.info.heap;
  if (info.heap) info.heap->lost_bytes = lost_bytes;
  open.copy.update_names();
}

void PeriodCutter::add_sample(const Sample& sample) {
  const Info& info = recording_.info;
  const int64_t last = number_of(moments_of(sample, info).last_ns());
  std::optional<Sample> rest = sample;
  while (rest && number_of(rest->time_ns) < last) {
    const int64_t end_ns = (number_of(rest->time_ns) + 1) * options_.every_ns;
    if (const auto part = cut_to_range(*rest, {.to_ns = end_ns}, info)) add_within_period(*part);
    rest = cut_to_range(*rest, {.from_ns = end_ns}, info);
  }
  if (rest) add_within_period(*rest);
}

void PeriodCutter::add_within_period(const Sample& sample) {
  const bool is_observed = !recording_.info[sample.measure].is_task_time() &&
                           !is_from_books(recording_.stacks, recording_.threads[sample.thread]);
  // In a later period it would be false. The others' time is spread over a span anyway.
  if (is_observed && number_of(sample.time_ns) < first_unclosed_) {
    add_loss({sample.time_ns, sample.thread, moments_of(sample, recording_.info).count});
    return;
  }
  Open& open = open_at(sample.time_ns);
  std::vector<Measure>& measures = open.period->profile.info.measures;
  if (measures.size() < recording_.info.measures.size()) measures = recording_.info.measures;
  Sample own = open.copy(sample);
  own.time_ns = std::max<int64_t>(sample.time_ns - open.start_ns, 0);
  if (is_observed) *open.period->profile.info.quality.observations += sample.count;
  open.period->sink->add_sample(own);
}

void PeriodCutter::add_memory(const MemoryReading& reading) {
  Open& open = open_at(reading.time_ns);
  open.period->sink->add_memory({std::max<int64_t>(reading.time_ns - open.start_ns, 0),
                                 open.copy(reading.process), reading.resident_bytes});
}

void PeriodCutter::add_loss(const Loss& loss) {
  Open& open = open_at(loss.time_ns);
  *open.period->profile.info.quality.lost += loss.count;
  open.period->sink->add_loss(
      {std::max<int64_t>(loss.time_ns - open.start_ns, 0), open.copy(loss.thread), loss.count});
}

void PeriodCutter::add_heap(const HeapChange& change) {
  const int64_t last = std::max(number_of(change.time_ns), first_unclosed_);
  while (!alive_.is_empty() && first_without_heap_ <= last) {
    const int64_t number = first_without_heap_;
    carry_heap_into(number, open_at(number * options_.every_ns));
  }
  first_without_heap_ = std::max(first_without_heap_, last + 1);
  add_within_period(open_at(change.time_ns), change);
  alive_.add(change);
}

// A birth before the period has a negative time.
void PeriodCutter::add_within_period(Open& open, const HeapChange& change) {
  HeapChange own = renumbered(change, open.copy);
  own.time_ns = std::max<int64_t>(change.time_ns - open.start_ns, 0);
  own.born_ns = change.born_ns - open.start_ns;
  open.period->sink->add_heap(own);
}

void PeriodCutter::carry_heap_into(int64_t number, Open& open) {
  if (number < first_without_heap_) return;
  first_without_heap_ = number + 1;
  alive_.restate(HeapEvent::Found, open.start_ns,
                 [&](const HeapChange& change) { add_within_period(open, change); });
}

// The recorder flushes at the end of each period, so what it has counted since belongs to one.
void PeriodCutter::flush() {
  const Info& info = recording_.info;
  // Periods that passed before Python started get no files.
  const int64_t first_ns =
      open_.empty() ? info.duration_ns.value_or(0) : open_.begin()->second.start_ns;
  Info& own = open_at(flushed_ns_.value_or(first_ns)).period->profile.info;
  if (info.heap && own.heap) {
    own.heap->lost_bytes +=
        info.heap->lost_bytes - std::exchange(flushed_lost_bytes_, info.heap->lost_bytes);
  }
  Quality& quality = own.quality;
  for (const auto field : {&Quality::ticks, &Quality::unsure, &Quality::truncated, &Quality::stops,
                           &Quality::stopped_ns, &Quality::kernel_cpu_ns})
    *(quality.*field) += (info.quality.*field).value_or(0) - (flushed_quality_.*field).value_or(0);
  flushed_quality_ = info.quality;
  flushed_ns_ = info.duration_ns.value_or(0);
  for (auto& [number, open] : open_) {
    update(open);
    open.period->sink->flush();
  }
}

void PeriodCutter::settle(int64_t time_ns) {
  const int64_t sure_ns =
      time_ns - kGraceNs - kGraceTicks * recording_.info.period_ns().value_or(0);
  while (!open_.empty() && open_.begin()->first < number_of(sure_ns)) close_oldest();
}

void PeriodCutter::follow(ProfileCopier& renewal) {
  alive_.renumber(renewal);
  for (auto& [number, open] : open_) open.copy.follow(renewal);
}

void PeriodCutter::finish() {
  while (!open_.empty()) close_oldest();
}

void PeriodCutter::close_oldest() {
  auto oldest = open_.extract(open_.begin());
  first_unclosed_ = oldest.key() + 1;
  update(oldest.mapped());
  carry_heap_into(oldest.key(), oldest.mapped());
  options_.close(std::move(oldest.mapped().period));
}

}  // namespace truestack
