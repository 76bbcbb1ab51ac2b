#pragma once

// Decides when a thread that runs without the GIL may be stopped for its registers.
//
// Such a thread may be inside a system call, and nothing tells without a stop. A stop does lasting
// harm to one kind of call: a long write to a pipe, socket or terminal returns a short count if it
// has to wait while the stop is pending. In the middle of one, a thread sleeps again and again. So
// a thread that has slept lately is stopped only at a place in its Python code that earlier stops
// have shown to be harmless, and at a place that has shown such a write it is never stopped again.

#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "cpython/threads/thread_stack.h"
#include "os/process/thread_activity.h"

namespace truestack {

// Whether a thread has run for a while without sleeping, or handing its CPU to a reader.
class Wakefulness {
 public:
  // Call before each sample.
  bool is_steady(const ThreadActivity& activity);

  // The kernel counts a stop as a sleep.
  void note_stop() {
    ++sleeps_;
    ++arrivals_;
  }

  // For a thread that was asleep, but woke before its call could be seen.
  void distrust(const ThreadActivity& activity);

 private:
  uint64_t sleeps_ = 0;
  uint64_t arrivals_ = 0;
  int64_t steady_from_cpu_ns_ = 0;
};

class NativeStops {
 public:
  // Stands for the instruction that the thread's Python code is at, or else for the thread.
  static uint64_t place_of(pid_t tid, std::span<const ThreadStack> stacks);

  bool may_stop(uint64_t place, bool is_steady) const;

  // Whether a stop has found it in a long write. One that began with the GIL held could again.
  bool has_cut_write_of(pid_t tid) const { return writers_.contains(tid); }

  // `call` is what the stop found the thread in.
  void note_stop(uint64_t place, pid_t tid, const std::optional<BlockedCall>& call);

 private:
  struct Findings {
    uint32_t harmless = 0;
    bool has_write = false;
    bool has_long_write = false;
  };

  std::unordered_map<uint64_t, Findings> by_place_;
  std::unordered_set<pid_t> writers_;
};

}  // namespace truestack
