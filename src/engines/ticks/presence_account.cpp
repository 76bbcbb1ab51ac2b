#include "engines/ticks/presence_account.h"

#include <algorithm>
#include <cmath>

#include "os/self/clock.h"

namespace truestack {

uint64_t PresenceAccount::earn(uint64_t weight, int64_t cpu_ns, uint64_t arrivals) {
  if (arrivals == 0) return weight;
  const auto ticks = static_cast<int64_t>(weight);
  if (!earlier_cpu_ns_) {
    earlier_cpu_ns_ = std::max<int64_t>(cpu_ns - ticks * period_ns_, 0);
    earlier_arrivals_ = arrivals;
  }
  // A look that was on time is an observation, so only what chance can't explain is refused. Each
  // run gets a tick too many or too few, with a deviation of at most a half.
  const double variance = std::min(static_cast<double>(arrivals - earlier_arrivals_) / 4,
                                   static_cast<double>(counted_));
  const int64_t slack_ns =
      weight == 1 ? kLongestKernelTickNs + std::llround(3 * std::sqrt(variance)) * period_ns_
                  : kUsualKernelTickNs;
  const int64_t room = (cpu_ns + slack_ns - *earlier_cpu_ns_) / period_ns_ + 1 - counted_;
  const int64_t earned = std::clamp<int64_t>(room, 0, ticks);
  counted_ += earned;
  return static_cast<uint64_t>(earned);
}

}  // namespace truestack
