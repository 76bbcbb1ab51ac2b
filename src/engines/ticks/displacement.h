#pragma once

#include <optional>

#include "engines/ticker.h"
#include "os/process/thread_activity.h"

namespace truestack {

// A thread that shares our CPU is never running while we look. This tells when it would have been.
class Displacement {
 public:
  explicit Displacement(int64_t period_ns) : period_ns_(period_ns) {}

  // Call before each sample.
  bool is_by_us(ThreadActivity& activity, const Tick& tick) const;

  // Call after it. Returns whether a displaced thread counts as on a CPU: only as often as its CPU
  // time allows, or our own turns on that CPU would be charged to it.
  bool note_sample(const ThreadActivity& activity, const Tick& tick, bool was_displaced,
                   bool was_stopped);

 private:
  int64_t period_ns_;
  std::optional<int64_t> cpu_ns_;  // at its last sample, like the next two
  uint64_t sleeps_ = 0;
  bool was_asleep_ = false;
  int64_t unsampled_ns_ = 0;  // its CPU time, less its samples on a CPU
  int64_t own_sleeps_ = 0;    // the kernel counts a stop as a sleep too
};

}  // namespace truestack
