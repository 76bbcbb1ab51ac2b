#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "agent/timer/abi.h"

namespace truestack {

// Why the timer engine can't be used on this machine. It tries the timer's calls in a child.
std::optional<std::string> why_no_timer();

// Whether a long call ends early for the signal of a CPU timer, which it does unless the kernel
// leaves that signal to the thread's way back to user mode. It takes some of the kernel's ticks,
// and sets a signal's handler: call it in a child.
bool does_timer_cut_calls();

timer::Settings timer_settings(int64_t period_ns, bool is_native);

}  // namespace truestack
