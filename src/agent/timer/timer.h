#pragma once

// The timer engine's part in a target: each thread samples itself, in a signal from its CPU clock.

#include "agent/timer/abi.h"
#include "agent/timer/thread_timers.h"

namespace truestack::timer {

// Call it at once: prctl may be called after vfork.
void find_thread_functions();

// For the threads that there are, and from then on for each new thread and fork. False if the timer
// can't work here. `folder` must last.
bool start(const char* folder, const Settings& settings);

// The timers go, and the recorder is told. Safe in a signal handler.
void retire();

// The same, and the memory goes too.
void stop();

// For a thread that is about to be made: null unless it is to have a timer.
ThreadTimer* reserve_timer();

// In that thread, at its start and its end.
void enter_thread(ThreadTimer& timer);
void leave_thread();

}  // namespace truestack::timer
