#include "engines/ticks/absence_account.h"

#include <algorithm>
#include <cmath>

#include "os/self/clock.h"

namespace truestack {
namespace {

// Of a look that finds the thread either there or away.
constexpr double kGreatestVariance = 0.25;

}  // namespace

void AbsenceAccount::note_look(int64_t now, int64_t cpu_ns, uint64_t weight) {
  if (!first_absent_ns_) first_absent_ns_ = now - cpu_ns;
  absent_ = static_cast<double>(now - cpu_ns - *first_absent_ns_) / static_cast<double>(period_ns_);
  weight_ = static_cast<double>(weight);
  weights_ += weight_;
  squared_weights_ += weight_ * weight_;
}

double AbsenceAccount::tolerance(double variance_of_a_look) const {
  return weight_ + 2 * std::sqrt(variance_of_a_look * squared_weights_);
}

uint64_t AbsenceAccount::allowed() const {
  return static_cast<uint64_t>(
      std::clamp(absent_ + tolerance(kGreatestVariance) - counted_, 0.0, weight_));
}

uint64_t AbsenceAccount::take_unseen() {
  const double lag = double{kLongestKernelTickNs} / static_cast<double>(period_ns_);
  // Chance hides little of a thread that is seldom away, as when a hypervisor takes its CPU.
  const double variance = std::clamp(absent_ / std::max(weights_, 1.0), 0.0, kGreatestVariance);
  const auto unseen =
      static_cast<uint64_t>(std::max(absent_ - counted_ - tolerance(variance) - lag, 0.0));
  count(unseen);
  return unseen;
}

}  // namespace truestack
