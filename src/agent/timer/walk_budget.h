#pragma once

#include <algorithm>
#include <cstdint>

namespace truestack::timer {

// However deep the stack, samples take a twentieth of a thread's CPU time at most. One walk may be
// slow by accident, as in a new fork that has yet to touch its pages. So there is some credit, or a
// short thread would rest for the remainder of its life.
class WalkBudget {
 public:
  bool allows(int64_t cpu_ns) const { return cpu_ns + kCreditNs >= paid_at_ns_; }

  void charge(int64_t from_cpu_ns, int64_t to_cpu_ns) {
    paid_at_ns_ = std::max(paid_at_ns_, from_cpu_ns) + kShare * (to_cpu_ns - from_cpu_ns);
  }

 private:
  static constexpr int64_t kShare = 20;
  static constexpr int64_t kCreditNs = kShare * 5'000'000;

  int64_t paid_at_ns_ = 0;
};

}  // namespace truestack::timer
