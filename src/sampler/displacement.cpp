#include "sampler/displacement.h"

#include <sched.h>

#include <algorithm>
#include <cmath>

namespace truestack {

bool Displacement::is_by_us(ThreadActivity& activity, const Tick& tick) const {
  const int64_t used = activity.cpu_time_ns() - cpu_ns_.value_or(0);
  const bool has_just_woken = was_asleep_ || activity.sleeps() != sleeps_;
  return activity.state() == RunState::Runnable && used > 0 &&
         (has_just_woken || 2 * used > tick.idle_ns) && activity.last_cpu() == sched_getcpu();
}

bool Displacement::note_sample(const ThreadActivity& activity, bool was_displaced,
                               bool was_stopped) {
  if (cpu_ns_) {
    unsampled_ns_ += activity.cpu_time_ns() - *cpu_ns_;
    own_sleeps_ += static_cast<int64_t>(activity.sleeps() - sleeps_);
  }
  const RunState state = activity.state();
  cpu_ns_ = activity.cpu_time_ns();
  sleeps_ = activity.sleeps();
  was_asleep_ = state != RunState::Running && state != RunState::Runnable;

  // Each run between two sleeps gets a tick too many or too few by chance, with a deviation of at
  // most a half.
  const double chance_ticks = 1 + std::sqrt(static_cast<double>(std::max<int64_t>(own_sleeps_, 0)));
  const auto most_owed_ns = static_cast<int64_t>(chance_ticks * static_cast<double>(period_ns_));
  const bool counts = was_displaced && state == RunState::Runnable && unsampled_ns_ > -most_owed_ns;
  // Time that a hypervisor took from a running thread must not count against its later code.
  if (state != RunState::Running)
    unsampled_ns_ = std::max(unsampled_ns_, -most_owed_ns - period_ns_);
  if (counts || state == RunState::Running) unsampled_ns_ -= period_ns_;
  if (was_stopped) --own_sleeps_;
  return counts;
}

}  // namespace truestack
