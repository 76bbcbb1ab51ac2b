#include "engines/bpf/cpu_account.h"

#include <algorithm>
#include <utility>

namespace truestack {

void CpuAccount::note_event(const ts_event& event) {
  is_heard_ = true;
  missing_ticks_ -= static_cast<int64_t>(event.lost_ticks) + ((event.cause & TS_TICK) != 0 ? 1 : 0);
}

CpuAccount::Balance CpuAccount::settle(size_t thread_count, bool may_lose) {
  const std::optional<int64_t> cpu_ns = clock_.read_ns();
  if (!cpu_ns) return {};
  if (!settled_cpu_ns_) {
    settled_cpu_ns_ = cpu_ns;
    missing_ticks_ = 0;
  }
  const int64_t used = (*cpu_ns - *settled_cpu_ns_) / period_ns_;
  *settled_cpu_ns_ += used * period_ns_;
  // Each thread may be a few ticks behind. News of the latest time, or of its loss to a full ring,
  // may be on its way, so only what was missing last time too is lost.
  const int64_t slack = 2 * static_cast<int64_t>(thread_count) + 5;
  missing_ticks_ = std::max(missing_ticks_ + used, -slack);
  const int64_t overdue = std::min(missing_ticks_, missing_before_);
  const int64_t lost = may_lose && overdue > slack ? overdue : 0;
  missing_before_ = missing_ticks_ -= lost;
  return {used, lost};
}

CpuAccount::Silence CpuAccount::check_silence() {
  constexpr int64_t kLongestSilentRunNs = 10 * kMillisecond;
  const int64_t cpu_ns = clock_.read_ns().value_or(0);
  if (is_heard_ || heard_at_cpu_ns_ == 0) heard_at_cpu_ns_ = cpu_ns;
  if (std::exchange(is_heard_, false)) return Silence::Broken;
  return cpu_ns - heard_at_cpu_ns_ > kLongestSilentRunNs + 4 * period_ns_ ? Silence::Running
                                                                          : Silence::Idle;
}

}  // namespace truestack
