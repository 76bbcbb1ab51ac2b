#pragma once

#include "os/clock.h"

namespace truestack {

// Chores are paced by their cost, and waiting for a CPU is no part of that.
inline int64_t own_cpu_ns() { return read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0); }

}  // namespace truestack
