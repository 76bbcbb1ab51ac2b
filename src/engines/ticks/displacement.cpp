#include "engines/ticks/displacement.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "os/libc_gaps.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

// By the clock of the thread's CPU.
struct SchedulerTimes {
  int64_t last_ran_ns = 0;
  int64_t cpu_ns = 0;  // used until then
};

// The file has milliseconds with six decimals.
std::optional<int64_t> nanoseconds_at(std::string_view text, std::string_view key) {
  const size_t colon = text.find(':', text.find(key));
  if (colon == std::string_view::npos) return std::nullopt;
  text.remove_prefix(colon + 1);
  const uint64_t whole = take_number(text);
  if (!text.starts_with('.')) return std::nullopt;
  text.remove_prefix(1);
  return static_cast<int64_t>(whole * kMillisecond + take_number(text));
}

// Nothing on kernels without CONFIG_SCHED_DEBUG.
std::optional<SchedulerTimes> scheduler_times(std::string_view sched_file) {
  const auto last_ran = nanoseconds_at(sched_file, "\nse.exec_start");
  const auto cpu = nanoseconds_at(sched_file, "\nse.sum_exec_runtime");
  return last_ran && cpu ? std::optional(SchedulerTimes{*last_ran, *cpu}) : std::nullopt;
}

// For a thread on our CPU. On a busy machine it may have been waiting there before we woke.
std::optional<bool> has_left_as_we_arrived(pid_t tid, const Tick& tick) {
  thread_local ProcFile own_file(getpid(), "task/" + std::to_string(current_tid()) + "/sched");
  const auto ours = scheduler_times(own_file.read().value_or(""));
  const auto theirs = ours ? scheduler_times(read_proc(tid, "sched")) : std::nullopt;
  if (!theirs) return std::nullopt;
  // This is early by what going to sleep took, which is the tolerance.
  return theirs->last_ran_ns >= ours->last_ran_ns - (ours->cpu_ns - tick.slept_at_cpu_ns);
}

}  // namespace

bool Displacement::is_by_us(ThreadActivity& activity, const Tick& tick) const {
  const int64_t used = activity.cpu_time_ns() - cpu_ns_.value_or(0);
  if (activity.state() != RunState::Runnable || used == 0 || activity.last_cpu() != sched_getcpu())
    return false;
  if (used >= tick.idle_ns - tick.idle_ns / 16) return true;
  const bool has_just_woken = was_asleep_ || activity.sleeps() != sleeps_;
  return has_left_as_we_arrived(activity.tid(), tick)
      .value_or(has_just_woken || 2 * used > tick.idle_ns);
}

bool Displacement::note_sample(const ThreadActivity& activity, const Tick& tick, bool was_displaced,
                               bool was_stopped) {
  if (cpu_ns_) {
    unsampled_ns_ += activity.cpu_time_ns() - *cpu_ns_;
    own_sleeps_ += static_cast<int64_t>(activity.sleeps() - sleeps_);
  }
  const RunState state = activity.state();
  cpu_ns_ = activity.cpu_time_ns();
  sleeps_ = activity.sleeps();
  was_asleep_ = !is_busy(state);

  // Each run between two sleeps gets a tick too many or too few by chance, with a deviation of at
  // most a half.
  const double chance_ticks = 1 + std::sqrt(static_cast<double>(std::max<int64_t>(own_sleeps_, 0)));
  const int64_t span_ns = static_cast<int64_t>(tick.weight) * period_ns_;
  const auto most_owed_ns = static_cast<int64_t>(chance_ticks * static_cast<double>(span_ns));
  const bool counts = was_displaced && state == RunState::Runnable && unsampled_ns_ > -most_owed_ns;
  // Time that a hypervisor took from a running thread must not count against its later code.
  if (state != RunState::Running) unsampled_ns_ = std::max(unsampled_ns_, -most_owed_ns - span_ns);
  if (counts || state == RunState::Running) unsampled_ns_ -= span_ns;
  if (was_stopped) --own_sleeps_;
  return counts;
}

}  // namespace truestack
