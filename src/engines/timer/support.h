#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace truestack {

// Why the timer engine can't be used on this machine. It tries the timer's calls in a child.
std::optional<std::string> why_no_timer();

// The same for the agent's hooks on allocators, which need no timer.
std::optional<std::string> why_no_hooks();

// Whether a long call ends early for the signal of a CPU timer, which it does unless the kernel
// leaves that signal to the thread's way back to user mode. It takes some of the kernel's ticks,
// and sets a signal's handler: call it in a child.
bool does_timer_cut_calls();

// As timer::Settings has it.
uint64_t own_sandbox();

}  // namespace truestack
