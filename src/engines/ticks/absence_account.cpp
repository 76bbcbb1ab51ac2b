#include "engines/ticks/absence_account.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "os/self/clock.h"

namespace truestack {
namespace {

// Of a look that finds the thread either there or away.
constexpr double kGreatestVariance = 0.25;

}  // namespace

void AbsenceAccount::note_look(int64_t now, int64_t cpu_ns, uint64_t arrivals, uint64_t weight) {
  if (!first_absent_ns_) first_absent_ns_ = now - cpu_ns;
  absent_ = static_cast<double>(now - cpu_ns - *first_absent_ns_) / static_cast<double>(period_ns_);
  weight_ = static_cast<double>(weight);
  squares_ += weight_ * weight_;
  if (std::exchange(arrivals_, arrivals) != arrivals || arrivals == 0) {
    switched_weights_ += weight_;
    switched_squares_ += weight_ * weight_;
  }
}

double AbsenceAccount::tolerance(double variance) const {
  return weight_ + 2 * std::sqrt(variance);
}

uint64_t AbsenceAccount::allowed() const {
  return static_cast<uint64_t>(
      std::clamp(absent_ + tolerance(kGreatestVariance * squares_) - counted_, 0.0, weight_));
}

// Chance hides little of a thread that is seldom away, and nothing of one that has kept its CPU.
// What that one lacks, a hypervisor has taken.
uint64_t AbsenceAccount::take_unseen() {
  const double lag = double{kLongestKernelTickNs} / static_cast<double>(period_ns_);
  const double of_a_look =
      std::clamp(absent_ / std::max(switched_weights_, 1.0), 0.0, kGreatestVariance);
  const double slack = tolerance(of_a_look * switched_squares_) + lag;
  const auto unseen = static_cast<uint64_t>(std::max(absent_ - counted_ - slack, 0.0));
  count(unseen);
  return unseen;
}

}  // namespace truestack
