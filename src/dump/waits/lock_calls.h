#pragma once

#include <vector>

#include "analysis/code/opcode_names.h"
#include "cpython/objects/frame_values.h"

namespace truestack {

// A call such as `self.locks[i].acquire()` in a function's code.
struct LockCall {
  Address receiver{};  // by the values that the variables have now
  bool is_release = false;
};

struct LockCalls {
  std::vector<LockCall> before;  // on the way to the given instruction, as far as order shows
  std::vector<LockCall> after;   // a call that is under way comes first
};

// The calls of acquire, release, __enter__ and __exit__ whose receiver is a variable, or an
// attribute or item of one. `unit` is the instruction that divides them.
LockCalls find_lock_calls(Heap& heap, const OpcodeNames& opcodes, const Scope& scope, int64_t unit);

}  // namespace truestack
