#pragma once

#include <cstdint>
#include <optional>

namespace truestack {

// Holds what a thread's readings say of its time on a CPU against the kernel's clock. A thread may
// not have run for all the ticks that a late reading stands for, and it looks as if it ran while a
// hypervisor has taken its CPU.
class PresenceAccount {
 public:
  explicit PresenceAccount(int64_t period_ns) : period_ns_(period_ns) {}

  // Counts a look that finds it running, and returns how many of the look's ticks it has earned.
  // `arrivals` on a CPU are 0 where the kernel keeps no such counters.
  uint64_t earn(uint64_t weight, int64_t cpu_ns, uint64_t arrivals);

 private:
  int64_t period_ns_;
  std::optional<int64_t> earlier_cpu_ns_;  // used before its first look
  uint64_t earlier_arrivals_ = 0;
  int64_t counted_ = 0;
};

}  // namespace truestack
