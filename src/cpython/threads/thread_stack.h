#pragma once

#include <optional>
#include <vector>

#include "cpython/code/code_cache.h"

namespace truestack {

enum class FrameOwner : uint8_t {
  Thread = TS_THREAD_OWNED,        // on the thread's frame stack
  Generator = TS_GENERATOR_OWNED,  // in a generator or coroutine; before 3.11, any frame
  Shim = TS_SHIM,                  // on the C stack, where C entered the evaluator. It runs no code
};

struct PythonFrame {
  Address address{};
  Address previous{};
  Address code_address{};
  Address function{};
  Address position{};   // as the frame stores it
  Address stack_top{};  // of its values, while it waits for a Python call
  uint32_t bytecode_copy = 0;
  FrameOwner owner = FrameOwner::Thread;
  bool is_executing = false;    // false where the version doesn't say
  bool entered_from_c = false;  // 3.11's mark, in place of a shim

  // Set by resolve().
  CodeCache::Entry* code = nullptr;
  int32_t unit = -1;

  // Frames that are being set up, and CPython's own trampolines, are never shown by Python either.
  bool is_visible() const {
    return code != nullptr &&
           (owner == FrameOwner::Generator || unit >= code->header.first_traceable);
  }

  // Nuitka's frames pass for generators'. Their code is a stand-in, in which they never move. It
  // has no bytecode before 3.11, and from then on lacks the prologue that makes a generator.
  bool is_compiled() const {
    if (code == nullptr || owner != FrameOwner::Generator) return false;
    return code->code.has_heap_frames() ? code->code.unit_count() == 0
                                        : code->header.first_traceable == 0;
  }
  int32_t shown_unit() const { return is_compiled() ? Code::kNowhere : unit; }
};

// Finds the frame's code and its place in it. False if either makes no sense.
bool resolve(PythonFrame& frame, const Layout& layout, CodeCache& codes);

// One reading of a thread state. Its frames last until the code cache's next sample.
struct ThreadStack {
  std::vector<PythonFrame> frames;  // outermost first, invisible ones too
  bool is_gone = false;             // the thread state is no longer the one that was asked for
  bool is_unsure = false;           // inner frames are missing
  bool is_truncated = false;        // outer frames are missing
  bool holds_gil = false;           // free-threaded: is attached
  bool wants_gil = false;
  bool may_be_in_jit = false;
  bool collector_is_running = false;  // in its interpreter, on whichever thread
  Address collecting_frame{};         // that set the collector off, where the version says
  Address world_stopper{};            // free-threaded: the thread state that has stopped the others
  Address c_frame{};                  // 3.10 to 3.12: the innermost evaluator's mark on the C stack
  std::optional<bool> handles_exception;
  uint32_t context_version = 0;  // rises as each callback of an event loop begins and ends

  // The JIT's code notes its place only before it calls out, as it must to let go of the GIL.
  int32_t shown_unit(const PythonFrame& frame) const {
    const bool is_stale = may_be_in_jit && holds_gil && !is_unsure && &frame == &frames.back();
    return is_stale ? Code::kNowhere : frame.shown_unit();
  }

  void clear() {
    frames.clear();
    *this = {.frames = std::move(frames)};
  }

  void cut(size_t sure_frames) {
    is_unsure = is_unsure || sure_frames < frames.size();
    frames.resize(sure_frames);
  }
};

// These two take what the exact walker has found, wherever it ran.
void take_flags(const ts_state& state, ThreadStack& stack);

// `find_code` gives the code for a frame's key. Where it gives null, the stack ends.
template <typename FindCode>
void take_frames(const ts_state& state, const ts_frame* frames, FindCode find_code,
                 ThreadStack& stack) {
  stack.is_unsure = state.is_unsure;
  stack.is_truncated = state.is_truncated;
  for (size_t i = state.frame_count; i-- > 0;) {
    const ts_frame& from = frames[i];
    CodeCache::Entry* code = from.owner == TS_SHIM ? nullptr : find_code(from.code);
    if (from.owner != TS_SHIM &&
        (code == nullptr || std::cmp_greater_equal(from.unit, code->code.unit_count()))) {
      stack.is_unsure = true;
      return;
    }
    PythonFrame& frame = stack.frames.emplace_back();
    frame.address = Address{from.address};
    frame.owner = FrameOwner{from.owner};
    frame.entered_from_c = from.entered_from_c != 0;
    if (code == nullptr) continue;
    frame.code = code;
    frame.code_address = code->address;
    frame.unit = from.unit;
  }
}

}  // namespace truestack
