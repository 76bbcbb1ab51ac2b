#pragma once

// One timer for each thread, on the clock of the kernel's ticks that land in it. A tick comes at a
// moment that the thread doesn't choose, so the shortest thread has its fair chance. Nothing here
// takes a lock.

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "agent/timer/walk_budget.h"
#include "cpython/walk/types.h"

namespace truestack::timer {

struct ThreadTimer {
  static constexpr int kReserved = -1;

  std::atomic<int> tid;          // 0 while it is free
  std::atomic<int> id_plus_one;  // the kernel's; 0 while there is none

  // These are the thread's own, once it has the timer.
  int64_t counted_ns = 0;    // its CPU time that samples stand for, or that came before the timer
  int64_t landed_ticks = 0;  // periods that its timer has told of since its last sample
  bool has_sampled = false;
  WalkBudget budget;
  ts_bindings bindings{};

  // For a thread that has yet to start.
  void* (*routine)(void*) = nullptr;
  void* argument = nullptr;
  bool has_small_stack = false;
};

class ThreadTimers {
 public:
  // Each timer takes one of the signals that its user may have pending.
  void fit_to_limit();

  // Null if there are too many.
  ThreadTimer* reserve();

  // For a reserved one, which is freed if the thread has a timer already or can't have one.
  void arm(ThreadTimer& timer, int tid, int64_t period_ns);

  // Returns its `counted_ns`, if it had a timer.
  std::optional<int64_t> release(int tid);
  void release_all();

  // A fork has none of its parent's timers.
  void forget_all();

  // By the value in its signal. Null if that is another's.
  ThreadTimer* find(const void* value);

 private:
  std::array<ThreadTimer, 8192> timers_{};
  std::atomic<size_t> used_;  // none beyond has ever been
  size_t limit_ = 0;
};

}  // namespace truestack::timer
