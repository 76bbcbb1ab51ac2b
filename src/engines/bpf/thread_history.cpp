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

// The reading may have been taken as the thread was leaving.
void ThreadHistory::add_tick(uint64_t time_ns) {
  sink_->count(1, in_order(time_ns), ThreadSink::Counted::OnCpu);
}

void ThreadHistory::add_frameless_tick(uint64_t time_ns) {
  sink_->weigh_frameless(1, in_order(time_ns));
}

void ThreadHistory::lose(uint64_t ticks, uint64_t time_ns) {
  if (ticks != 0) sink_->lose(ticks, static_cast<int64_t>(time_ns - control_.start_ns));
}

void ThreadHistory::begin_absence(uint64_t left_ns) {
  next_tick_ = std::max(next_tick_, ts_tick_from(&control_, 1, left_ns));
  is_absent_ = true;
}

void ThreadHistory::count_absence(uint64_t until_ns, ThreadSink::Counted counted) {
  const uint64_t end = ts_tick_from(&control_, 1, until_ns);
  if (!is_absent_ || end <= next_tick_) return;
  // Readers tell the rest of a wait from a new one by its being in step.
  const int64_t in_step_ns = latest_ns_ + static_cast<int64_t>(control_.period_ns);
  if (is_absence_counted_)
    latest_ns_ = in_step_ns;
  else if (in_order(ts_tick_time(&control_, 1, next_tick_)) == in_step_ns)
    latest_ns_ += kMicrosecond;
  sink_->count(end - next_tick_, latest_ns_, counted);
  latest_ns_ += static_cast<int64_t>((end - next_tick_ - 1) * control_.period_ns);
  next_tick_ = end;
  is_absence_counted_ = true;
}

void ThreadHistory::weigh_between(uint64_t stride, uint64_t from_ns, uint64_t until_ns,
                                  ThreadSink::Counted counted) {
  const uint64_t weight = ts_weight_between(&control_, stride, from_ns, until_ns);
  if (weight == 0) return;
  const uint64_t tick = ts_tick_from(&control_, stride, from_ns);
  sink_->weigh(weight, in_order(ts_tick_time(&control_, stride, tick)), counted);
}

void ThreadHistory::end_absence(const ts_absence& absence) {
  using enum ThreadSink::Counted;
  if (!is_absent_) {
    if (!is_absence_empty_) {
      lose(ts_weight_between(&control_, absence.stride, absence.left_ns, absence.arrived_ns),
           std::max(absence.left_ns, control_.start_ns));
    }
  } else if (absence.stride == 1 || is_absence_counted_) {
    count_absence(absence.woken_ns);
    count_absence(absence.arrived_ns, WaitingForCpu);
  } else {
    weigh_between(absence.stride, absence.left_ns, absence.woken_ns, AsRead);
    weigh_between(absence.stride, absence.woken_ns, absence.arrived_ns, WaitingForCpu);
  }
  is_absent_ = is_absence_empty_ = is_absence_counted_ = false;
}

}  // namespace truestack
