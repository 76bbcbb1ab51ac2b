#include "engines/ticks/absence_account.h"

#include <algorithm>
#include <cmath>

#include "os/self/clock.h"

namespace truestack {

void AbsenceAccount::note_look(int64_t now, int64_t cpu_ns, uint64_t weight) {
  if (!first_absent_ns_) first_absent_ns_ = now - cpu_ns;
  absent_ = static_cast<double>(now - cpu_ns - *first_absent_ns_) / static_cast<double>(period_ns_);
  weight_ = static_cast<double>(weight);
  variance_ += weight_ * weight_ / 4;
}

double AbsenceAccount::tolerance() const { return weight_ + 2 * std::sqrt(variance_); }

uint64_t AbsenceAccount::allowed() const {
  return static_cast<uint64_t>(std::clamp(absent_ + tolerance() - counted_, 0.0, weight_));
}

uint64_t AbsenceAccount::take_unseen() {
  const double lag = double{kLongestKernelTickNs} / static_cast<double>(period_ns_);
  const auto unseen = static_cast<uint64_t>(std::max(absent_ - counted_ - tolerance() - lag, 0.0));
  count(unseen);
  return unseen;
}

}  // namespace truestack
