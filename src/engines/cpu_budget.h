#pragma once

#include <algorithm>
#include <random>
#include <utility>

#include "base/quantity.h"

namespace truestack {

// Keeps reading from outside to a share of one CPU: 2%, and in proportion above the default rate.
class CpuBudget {
 public:
  // Where system calls are `slow`, as under gVisor, that would leave gaps of seconds. There it may
  // take up to four times as much, to read some 25 times a second.
  CpuBudget(int64_t period_ns, int64_t now, bool slow = false)
      : share_(kShare * std::max(1.0, double{kMillisecond} / static_cast<double>(period_ns))),
        is_slow_(slow),
        settled_ns_(now),
        random_(static_cast<uint32_t>(now)) {}

  // Returns the moment before which nothing more may be read. A rest has a random length, so that a
  // periodic program can't fall into step.
  int64_t spend(int64_t cpu_ns, int64_t now) {
    const double earned = share_ * static_cast<double>(now - std::exchange(settled_ns_, now));
    savings_ns_ = std::min(savings_ns_ + earned, kMostSavedNs) - static_cast<double>(cpu_ns);
    const double stretch = std::uniform_real_distribution(0.5, 1.5)(random_);
    const double debt_ns = std::max(-savings_ns_, 0.0);
    const double paid_ns = std::min(debt_ns, 2 * static_cast<double>(cpu_ns));
    const double rest_ns = std::min(paid_ns / share_, kLongestUsualRestNs) +
                           std::max(debt_ns - kOverdraftNs, 0.0) / share_;
    const double longest_ns =
        is_slow_ ? std::max(kLongestUsualRestNs, static_cast<double>(cpu_ns) / (4 * share_))
                 : rest_ns;
    return now + static_cast<int64_t>(std::min(rest_ns, longest_ns) * stretch);
  }

 private:
  static constexpr double kShare = 0.02;
  static constexpr double kMostSavedNs = 20 * kMillisecond;
  // A burst of work, as when many threads start, is paid off over seconds, and not in one blind
  // gap.
  static constexpr double kOverdraftNs = 200 * kMillisecond;
  static constexpr double kLongestUsualRestNs = 40 * kMillisecond;

  double share_;
  bool is_slow_;
  double savings_ns_ = kMostSavedNs;
  int64_t settled_ns_;
  std::minstd_rand random_;
};

}  // namespace truestack
