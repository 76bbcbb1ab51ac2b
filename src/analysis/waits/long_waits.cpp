#include "analysis/waits/long_waits.h"

#include <algorithm>

#include "analysis/waits/bounded_time.h"
#include "analysis/waits/idle_threads.h"
#include "base/quantity.h"

namespace truestack {
namespace {

constexpr int64_t kShortestLongWaitNs = 20 * kMillisecond;
constexpr uint64_t kFewestObservations = 4;  // fewer say little about a length
// A recorder writes out the waits that stand twice a second, and so cuts their runs.
constexpr int64_t kLeastBetweenCutsNs = 450 * kMillisecond;

// A new wait begins at a tick, whose moment is random, and the rest of a cut one keeps in step. Not
// in the first release's bpf files: there the two are neither joined nor both counted.
bool keeps_cut_waits_in_step(const Info& info) {
  return info.engine != "bpf" || info.quality.kernel_cpu_ns.has_value();
}

}  // namespace

LongWait::Tally LongWait::sum() const {
  Tally all;
  for (const auto& [length, each] : lengths)
    all = {all.times + each.times, bounded(all.total_ns + each.total_ns)};
  return all;
}

void LongWait::absorb(const LongWait& other) {
  for (const auto& [length, each] : other.lengths) {
    Tally& tally = lengths[length];
    tally = {tally.times + each.times, bounded(tally.total_ns + each.total_ns)};
  }
  if (other.duration_ns > duration_ns) {
    std::tie(thread, stack, wait, place, start_ns, duration_ns) = std::tie(
        other.thread, other.stack, other.wait, other.place, other.start_ns, other.duration_ns);
    is_lower_bound = other.is_lower_bound;
  }
  lengths.erase(lengths.begin(), lengths.lower_bound(duration_ns / kMillisecond / 2));
}

void LongWaitFinder::add(const Sample& sample, const Info& info) {
  // Other tools' runs only say that the samples were equal.
  if (info.engine.empty() || !info.has_times || !(info.period_ns() > 0)) return;
  if (index_of(sample.thread) >= open_.size()) open_.resize(index_of(sample.thread) + 1);
  Open& open = open_[index_of(sample.thread)];
  LongWait& wait = open.wait;
  // A wait inside a callback is a stall of its loop.
  const bool is_wait = is_blocking(sample.wait) && sample.callback == 0 &&
                       sample.weight == static_cast<double>(sample.count);
  // Readings were sparse, so a wait that follows may have begun well before it was seen.
  const bool began_unseen = std::exchange(open.weighed_stack, is_blocking(sample.wait) && !is_wait
                                                                  ? sample.stack
                                                                  : StackId::None) == sample.stack;
  if (!is_wait && wait.duration_ns == 0) return;

  const int64_t period_ns = bounded(*info.period_ns());
  const int64_t start_ns = bounded(sample.time_ns);
  const int64_t length_ns = bounded(sample.duration_ns) + period_ns;
  const int64_t gap_ns = start_ns - (wait.start_ns + wait.duration_ns);
  const bool abuts = is_wait && wait.duration_ns != 0 && sample.stack == wait.stack &&
                     sample.wait == wait.wait && std::abs(gap_ns) < period_ns;
  const bool looks_cut = abuts && (gap_ns == 0 || !keeps_cut_waits_in_step(info));
  // Short waits are so many that some look cut by chance.
  const bool may_be_cut =
      looks_cut && wait.duration_ns >= kShortestLongWaitNs &&
      (!open.last_cut_ns || start_ns - *open.last_cut_ns >= kLeastBetweenCutsNs);
  const bool goes_on = may_be_cut && gap_ns == 0;
  const bool is_doubtful = may_be_cut && !goes_on;
  if (goes_on || is_doubtful) open.last_cut_ns = start_ns;
  if (goes_on) {
    wait.duration_ns += length_ns;
    open.observations += sample.count;
    return;
  }
  wait.is_lower_bound = wait.is_lower_bound || looks_cut;
  const bool was_counted = open.is_counted;
  const bool is_longer = length_ns > wait.duration_ns;
  if (is_doubtful && is_longer) open.is_counted = false;
  close(open, closed_);
  open.observations = sample.count;
  open.is_counted = !is_doubtful || (is_longer && was_counted);
  wait = {sample.thread,
          sample.stack,
          sample.wait,
          {},
          start_ns,
          is_wait ? length_ns : 0,
          looks_cut || began_unseen};
}

void LongWaitFinder::close(const Open& open, Waits& waits) {
  if (open.wait.duration_ns < kShortestLongWaitNs || open.observations < kFewestObservations)
    return;
  LongWait wait = open.wait;
  wait.lengths[wait.duration_ns / kMillisecond] = {open.is_counted ? 1U : 0U, wait.duration_ns};
  waits[{wait.thread, wait.stack, wait.wait}].absorb(wait);
}

std::vector<LongWait> LongWaitFinder::waits() const {
  Waits all = closed_;
  for (const Open& open : open_) close(open, all);
  std::vector<LongWait> result;
  for (auto& [key, wait] : all) result.push_back(std::move(wait));
  return result;
}

}  // namespace truestack
