#include "engines/bpf/thread_history.h"

#include <algorithm>
#include <utility>

#include "base/quantity.h"

namespace truestack {

// A run is evenly spaced and its ticks are not, so its last sample may lie after the next one.
int64_t ThreadHistory::in_order(uint64_t time_ns) {
  const auto elapsed = static_cast<int64_t>(time_ns - control_.start_ns);
  // Nanoseconds would be noise that only makes files larger.
  return latest_ns_ = std::max(latest_ns_, elapsed / kMicrosecond * kMicrosecond);
}

void ThreadHistory::add_tick(Observation observation, uint64_t time_ns) {
  // It may have been taken as the thread was leaving.
  observation.sample.state.set(StateBit::OnCpu, true);
  observation.sample.wait = WaitReason::None;
  timeline_.add(observation, {.time_ns = in_order(time_ns)});
}

void ThreadHistory::lose(uint64_t ticks, uint64_t time_ns) {
  timeline_.lose(ticks, static_cast<int64_t>(time_ns - control_.start_ns));
}

void ThreadHistory::begin_absence(const Observation& observation, uint64_t left_ns) {
  next_tick_ = std::max(next_tick_, ts_tick_from(&control_, left_ns));
  absence_ = observation;
}

void ThreadHistory::write_absence(uint64_t until_ns) {
  const uint64_t end = ts_tick_from(&control_, until_ns);
  if (!absence_ || end <= next_tick_) return;
  timeline_.add_standing(
      *absence_, {.index = next_tick_, .time_ns = in_order(ts_tick_time(&control_, next_tick_))});
  timeline_.end_standing(end);
  latest_ns_ += static_cast<int64_t>((end - next_tick_ - 1) * control_.period_ns);
  next_tick_ = end;
}

void ThreadHistory::end_absence(const ts_absence& absence) {
  const bool was_empty = std::exchange(is_absence_empty_, false);
  if (!absence_) {
    if (was_empty) return;
    lose(ts_tick_from(&control_, absence.arrived_ns) - ts_tick_from(&control_, absence.left_ns),
         std::max(absence.left_ns, control_.start_ns));
    return;
  }
  write_absence(absence.woken_ns);
  absence_->sample.wait = WaitReason::Cpu;
  write_absence(absence.arrived_ns);
  absence_.reset();
}

}  // namespace truestack
