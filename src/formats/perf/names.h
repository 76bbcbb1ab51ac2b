#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/stacks.h"

namespace truestack::perf {

// What perf's text has in place of a symbol or an object.
constexpr std::string_view kNoName = "[unknown]";

// Kernels take the top of the address space on every 64-bit machine.
constexpr bool is_kernel_address(uint64_t address) { return address >= 0xFFFF'0000'0000'0000; }

// CPython's `py::NAME:FILE` becomes a Python function. Generated code has no file, because perf's
// name for it holds the pid, and would keep identical workers apart.
FunctionId function_of(Stacks& stacks, std::string_view symbol, std::string_view object,
                       bool in_kernel);

// For code without a symbol. `address` is relative to the object, if there is one.
FrameId unnamed_frame(Stacks& stacks, uint64_t address, std::string_view object, bool in_kernel);

// An event's name without its modifiers and its kind of core: `cpu_atom/cycles/u` is `cycles`.
std::string plain_event_name(std::string_view event);

}  // namespace truestack::perf
