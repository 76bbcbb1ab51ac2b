#pragma once

// The timers use the signal that the C library keeps for cancelling threads. Through that library a
// program can't handle, ignore, block, wait for or even ask about it, so it takes nothing from any
// program, and no program's mask keeps it out. The library's own handler passes over a timer's.

#include <csignal>
#include <cstdint>

namespace truestack::timer {

// As `take_signal` has found it.
int own_signal();
inline uint64_t own_signal_bit() { return uint64_t{1} << (own_signal() - 1U); }

// True if the signal was one of ours. Any other goes where it would have gone.
using TickHandler = bool(const siginfo_t& info, const ucontext_t& context);

// For the life of the process, as a deleted timer's signal may still be on its way. False if the C
// library has begun to use it.
bool take_signal(TickHandler* handler);

bool is_signal_blocked();

}  // namespace truestack::timer
