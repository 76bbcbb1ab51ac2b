#pragma once

#include <sys/types.h>

#include "os/self/clock.h"

namespace truestack {

// The CPU time of all threads of a process, also of those that have exited.
class ProcessClock {
 public:
  explicit ProcessClock(pid_t pid) {
    if (clockid_t clock = 0; clock_getcpuclockid(pid, &clock) == 0) clock_ = clock;
  }

  bool exists() const { return clock_.has_value(); }

  // Nothing once the process is gone.
  std::optional<int64_t> read_ns() const { return clock_ ? read_clock(*clock_) : std::nullopt; }

 private:
  std::optional<clockid_t> clock_;
};

}  // namespace truestack
