#include "record/recorder.h"

#include <fmt/core.h>

#include <csignal>

#include "base/error.h"
#include "engines/sampler.h"
#include "os/self/tuning.h"
#include "record/heap/heap_recorder.h"
#include "record/recorded_process.h"
#include "record/survivors.h"
#include "source/keeper.h"

namespace truestack {
namespace {

constexpr int64_t kFlushEveryNs = 500 * kMillisecond;
constexpr int64_t kOrphanSearchEveryNs = 10 * kMillisecond;
constexpr int64_t kChildPollEveryNs = 50 * kMillisecond;
constexpr int64_t kDeathSearchEveryNs = 5 * kMillisecond;

// Until a sample is unwound, another library may come and go at the address of one of its own.
constexpr int64_t kLongestNativeDelayNs = 10 * kMillisecond;

constexpr const char* kNoInterpreter =
    "Python is loaded, but no running interpreter was found in it, so nothing was recorded. Either "
    "none was started, or it is built in a way that truestack doesn't know.";

}  // namespace

Recorder::Recorder(const RecordOptions& options, Profile& profile, Sink& sink)
    : profile_(profile),
      sink_(sink),
      recording_(std::make_unique<Recording>(options, profile, sink)),
      target_(std::make_unique<Target>()),
      sampler_(make_sampler(*target_, options)),
      survivors_(std::make_unique<Survivors>(recording_->books)) {
  if (options.native) {
    target_->library = &recording_->interner.namer()->library();
    sampler_->wake_every(kLongestNativeDelayNs);
  }
  target_->make_sink = [this](TargetProcess& process) {
    return std::make_unique<RecordedProcess>(*recording_, process);
  };
  profile.format = "truestack";
  for (Measure& measure : profile.info.measures) measure.period_ns = options.period_ns;
  profile.info.has_times = true;
  profile.info.engine = name_of(options.engine);
  profile.info.quality = {0, 0, 0, 0, 0, 0, 0, 0};
  if (!options.memory) return;
  const bool has_blocks = options.memory->agents != nullptr;
  profile.info.heap = {has_blocks, has_blocks ? options.memory->gap_bytes : 0};
  heap_ = std::make_unique<HeapRecorder>(*recording_, *target_, *profile.info.heap);
  if (has_blocks) sampler_->wake_every(HeapRecorder::kLongestPauseNs);
}

Recorder::~Recorder() {
  if (child_ != nullptr) child_->report_reaped({});
}

void Recorder::record(pid_t pid) {
  root_ = target_->named_pid = pid;
  profile_.info.command = command_line(pid);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGTSTP}) catch_signal(signal);
  if (!is_ignored(SIGHUP)) catch_signal(SIGHUP);
  tune_self_for_sampling();
  recording_->books.clock().add(root_);
  sampler_->follow(root_);
  wait_for_python();
  run();
}

void Recorder::record(Child& child) {
  child_ = &child;
  root_ = child.pid();
  target_->tracer.leave_exit_of(root_);
  recording_->deaths.watch_launched(root_);
  FamilyClock& clock = recording_->books.clock();
  clock.add(root_);
  child.report_reaped([&clock](const Child::Reaped& reaped) { clock.note_reaped(reaped); });
  tune_self_for_sampling();
  sampler_->follow(root_);
  run();
}

// A script may start a program and attach to it at once.
void Recorder::wait_for_python() {
  constexpr int64_t kPatienceNs = 500 * kMillisecond;
  const int64_t start = now_ns();
  for (int64_t now = start; sampler_->look(now), !recording_->has_read_python; now = now_ns()) {
    const int64_t patience = target_->locator.has_seen_python() && target_->obstacles.empty()
                                 ? 4 * kPatienceNs
                                 : kPatienceNs;
    take_signals();
    if (now - start > patience || is_interrupted_ || has_root_ended()) {
      if (!target_->obstacles.empty()) throw Error(target_->obstacles.front());
      if (target_->locator.has_seen_python() && !has_root_ended()) throw Error(kNoInterpreter);
      throw Error(
          fmt::format("process {} ({}) is not running Python, and neither are its descendants. "
                      "Find the right pid with: pgrep -a python",
                      root_, profile_.info.command));
    }
    sleep_until(now + kMillisecond);
  }
}

void Recorder::run() {
  const RecordOptions& options = recording_->options;
  recording_->start_ns = start_ns_ = sampler_->start();
  recording_->books.start(start_ns_, child_ == nullptr);
  profile_.info.start_unix_ns = unix_now_ns() - (now_ns() - start_ns_);
  const int64_t end = options.duration_ns ? start_ns_ + *options.duration_ns : INT64_MAX;
  int64_t next_flush = start_ns_;
  if (heap_) heap_->stop_at(end);

  for (int64_t now = start_ns_; now < end && !is_over(now);) {
    if (now >= next_death_search_ns_) {
      recording_->deaths.look();
      next_death_search_ns_ = now + kDeathSearchEveryNs;
    }
    follow_orphans(now);
    now = sampler_->advance(end);
    profile_.info.quality.ticks = sampler_->ticks();
    if (heap_) heap_->advance();
    if (NativeNamer* namer = recording_->interner.namer()) namer->advance(now);
    if (now >= end) break;
    if (now >= next_flush && recording_->has_read_python) {
      flush(now, false);
      next_flush = next_flush_after(now);
    }
    keep_books(now);
    if (rolling_) recording_->interner.renew_if_grown(rolling_->on_renewed);
    if (between_ticks_ && !between_ticks_()) break;
  }
  flush(std::min(now_ns(), end), true);
  conclude();
}

void Recorder::take_signals() {
  while (const auto signal = take_signal()) {
    const int number = signal->number;
    if (child_ != nullptr) {
      child_->pass_on(*signal);
      child_needs_poll_ = true;
    }
    if (child_ != nullptr && !root_end_ns_) {
      is_interrupted_ = is_interrupted_ || number == SIGINT || number == SIGTERM;
    } else if (number == SIGTSTP) {
      suspend_self(number);
    } else if (number == SIGINT || number == SIGTERM || number == SIGQUIT ||
               (number == SIGHUP && (child_ == nullptr || !child_->ignores_hangup()))) {
      is_interrupted_ = true;
    }
  }
}

bool Recorder::has_root_ended() {
  if (child_ == nullptr) return sampler_->has_exited(root_);
  return std::exchange(child_needs_poll_, false) && child_->poll();
}

bool Recorder::is_over(int64_t now) {
  take_signals();
  if (is_interrupted_) return true;
  if (has_root_ended() && !root_end_ns_) {
    root_end_ns_ = now;
    if (child_ == nullptr) recording_->books.read(now - start_ns_, true);
  }
  if (!root_end_ns_) return false;
  if (child_ != nullptr ? child_->orphans().empty() : !recording_->books.clock().is_any_alive())
    return true;
  return !recording_->options.duration_ns && survivors_->has_waited_enough(now - *root_end_ns_);
}

void Recorder::follow_orphans(int64_t now) {
  if (child_ == nullptr) return;
  if (now >= next_child_poll_ns_) {
    next_child_poll_ns_ = now + kChildPollEveryNs;
    child_needs_poll_ = true;  // a stop raises no SIGCHLD, or each of ours would
  }
  if (now < next_orphan_search_ns_) return;
  const int64_t pause_ns =
      sees_all_python(recording_->options.engine) ? kChildPollEveryNs : kOrphanSearchEveryNs;
  next_orphan_search_ns_ = now + (kernel_lists_children() ? pause_ns : kFlushEveryNs);
  for (const pid_t orphan : child_->orphans()) {
    recording_->books.clock().add(orphan);
    sampler_->follow(orphan);
  }
}

void Recorder::keep_books(int64_t now) {
  Books& books = recording_->books;
  books.keep_up(now - start_ns_);
  if (recording_->has_read_python || now < next_early_settling_ns_) return;
  // Nothing is flushed yet, and periods that pass before Python starts get no files.
  if (!rolling_) {
    books.settle(false);
  } else if (next_early_settling_ns_ != 0) {
    books.write_off();
  }
  next_early_settling_ns_ = rolling_ ? end_of_period(now) : now + kFlushEveryNs;
}

std::vector<std::string> Recorder::unseen() const {
  std::vector<std::string> sentences = sampler_->omissions();
  if (heap_) std::ranges::move(heap_->omissions(), std::back_inserter(sentences));
  std::ranges::copy(recording_->task_omissions, std::back_inserter(sentences));
  return sentences;
}

// At each flush, so that the file has them even if we are killed.
void Recorder::note_omissions() {
  std::vector<std::string>& omissions = profile_.info.omissions = unseen();
  for (const Notice& obstacle : target_->obstacles)
    omissions.push_back("a process was left out: " + std::string(obstacle));
  // Whoever attaches to a process has asked for no more than its life.
  if (const auto sentence = survivors_->describe(); sentence && child_ != nullptr)
    omissions.push_back(*sentence);
}

void Recorder::flush(int64_t now, bool is_last) {
  Books& books = recording_->books;
  if (is_last && child_ != nullptr) {
    for (const pid_t orphan : child_->orphans()) books.clock().add(orphan);
  }
  books.read(now - start_ns_, is_last);
  if (is_last) recording_->deaths.look();
  sampler_->flush(now, is_last);
  if (heap_) heap_->flush(now, is_last);
  if (recording_->has_read_python || target_->locator.has_seen_python()) books.settle(is_last);
  note_omissions();
  Interner& interner = recording_->interner;
  if (rolling_) interner.after_samples([this, now] { settled_ns_ = now - start_ns_; });
  if (NativeNamer* namer = interner.namer()) {
    if (is_last) wait_for_names();
    namer->advance(now);
  }
  if (is_last || !interner.holds_samples()) settle_ended_processes(is_last);
  Info& info = profile_.info;
  info.duration_ns = now - start_ns_;
  info.quality.ticks = sampler_->ticks();
  info.quality.stops = target_->tracer.stops();
  info.quality.stopped_ns = static_cast<uint64_t>(target_->tracer.stopped_ns());
  if (recording_->has_read_python) sink_.flush();
  if (rolling_) rolling_->on_settled(settled_ns_);
}

void Recorder::settle_ended_processes(bool is_last) {
  if (child_ != nullptr && child_->fatal_signal() != 0)
    recording_->deaths.note_exit(root_, child_->fatal_signal());
  for (const Death& death : recording_->deaths.take_deaths(recording_->interner, is_last)) {
    if (on_death_) on_death_(death);
  }
  if (recording_->options.source) recording_->options.source->forget_dismissed();
}

int64_t Recorder::next_flush_after(int64_t now) const {
  return std::min(now + kFlushEveryNs, rolling_ ? end_of_period(now) : INT64_MAX);
}

int64_t Recorder::end_of_period(int64_t now) const {
  return now + rolling_->every_ns - (now - start_ns_) % rolling_->every_ns;
}

// Ctrl-C ends a long wait, but not at once: the signal that ends a recording often comes twice.
void Recorder::wait_for_names() {
  const int64_t deaf_until = now_ns() + 2 * kSecond;
  const bool was_interrupted = is_interrupted_;
  recording_->interner.namer()->finish([&] {
    is_interrupted_ = false;
    take_signals();
    return is_interrupted_ && now_ns() > deaf_until;
  });
  is_interrupted_ = was_interrupted;
}

void Recorder::conclude() {
  if (!recording_->has_read_python) {
    if (!target_->obstacles.empty()) throw Error(target_->obstacles.front());
    if (!target_->locator.has_seen_python()) {
      throw Error(
          "no Python was seen in the command or its descendants, so nothing was recorded. Give a "
          "command that runs CPython.");
    }
    // A brief one may well have come and gone between two looks.
    if (profile_.info.duration_ns > kFlushEveryNs) throw Error(kNoInterpreter);
  }
  std::vector<Notice>& warnings = profile_.warnings;
  for (const Notice& warning : sampler_->warnings(*recording_->quality.observations))
    warnings.push_back(warning);
  for (std::string& omission : unseen()) warnings.emplace_back(std::move(omission));
  if (const auto sentence = survivors_->describe()) {
    warnings.emplace_back("{} To keep recording descendants after their parent has ended, {}.",
                          *sentence, give("duration", "60s"));
  }
  for (const Notice& obstacle : target_->obstacles)
    warnings.emplace_back("a process was left out: {}", obstacle);
  if (target_->refused_stops != 0) {
    warnings.emplace_back(
        fmt::format("{} read as by the peek engine, because the thread could not be traced. Is a "
                    "debugger attached?",
                    format_count(target_->refused_stops, "sample was", "samples were")));
  }
}

}  // namespace truestack
