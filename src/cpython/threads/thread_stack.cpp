#include "cpython/threads/thread_stack.h"

namespace truestack {

bool resolve(PythonFrame& frame, const Layout& layout, CodeCache& codes) {
  frame.code = nullptr;
  if (frame.owner == FrameOwner::Shim) return true;
  CodeCache::Entry* code = codes.get(frame.code_address);
  if (code == nullptr) return false;

  const auto units = static_cast<int64_t>(code->code.unit_count());
  int64_t unit = 0;
  if (layout.heap_frames) {
    const auto last_instruction = static_cast<int32_t>(frame.position);
    unit = last_instruction < 0 ? last_instruction : last_instruction / (1 + layout.position_shift);
  } else {
    Address start = frame.code_address + layout.code_instructions;
    if (frame.bytecode_copy != 0 &&
        !Range{start, 2 * code->code.unit_count()}.contains(frame.position)) {
      start = codes.bytecode_copy(*code, frame.bytecode_copy, frame.position);
    }
    unit = static_cast<int64_t>(frame.position - start) / 2;
  }
  if (unit < -1 || unit >= units) return false;
  frame.code = code;
  frame.unit = static_cast<int32_t>(unit);
  return true;
}

void take_flags(const ts_state& state, ThreadStack& stack) {
  stack.holds_gil = state.holds_gil;
  stack.wants_gil = state.wants_gil;
  stack.may_be_in_jit = state.may_be_in_jit;
  stack.collector_is_running = state.collector_is_running;
  stack.collecting_frame = Address{state.collecting_frame};
  stack.world_stopper = Address{state.world_stopper};
  stack.c_frame = Address{state.c_frame};
  stack.context_version = state.context_version;
  if (state.knows_exception) stack.handles_exception = state.handles_exception != 0;
}

}  // namespace truestack
