#pragma once

// What can be told from instructions, where unwind tables or registers are missing.

#include <optional>
#include <string_view>

#include "native/unwind/unwind_rule.h"

namespace truestack {

// How many bytes each function below would like to see.
constexpr size_t kCallBytes = 8;
constexpr size_t kExitBytes = 32;
constexpr size_t kPrologueBytes = 256;

struct CallInstruction {
  std::optional<int64_t> distance;  // of a direct call's target from the return address
};

// The call with which `code` ends. Without one, the address after it is no return address.
std::optional<CallInstruction> call_at_end(std::string_view code, Cpu cpu);

// The rule at the start of `code`, if that leads straight to a return, to the making of a frame
// record or out of a signal handler. That covers the whole of CPython's perf trampolines.
std::optional<UnwindRule> rule_from_instructions(std::string_view code, Cpu cpu);

// How far the x86-64 function that starts with `code` moves its stack pointer below its frame
// pointer, once it has pushed `pushed_bytes`. Nothing if its prologue isn't there.
std::optional<uint64_t> bytes_below_frame_pointer(std::string_view code, uint64_t pushed_bytes);

}  // namespace truestack
