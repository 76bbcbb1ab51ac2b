#pragma once

// The timers use the signal that glibc keeps for cancelling threads. Through glibc a program can't
// handle, ignore, block, wait for or even ask about it, so it takes nothing from any program, and
// no program's mask keeps it out. glibc's own handler passes over a signal from a timer.

#include <csignal>

namespace truestack::timer {

constexpr int kSignal = 32;

// True if the signal was one of ours. Any other goes where it would have gone.
using TickHandler = bool(const siginfo_t& info, const ucontext_t& context);

// For the life of the process, as a deleted timer's signal may still be on its way. False if glibc
// has begun to use it.
bool take_signal(TickHandler* handler);

bool is_signal_blocked();

}  // namespace truestack::timer
