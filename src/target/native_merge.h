#pragma once

// Places Python frames among native ones.
//
// Each entry into the evaluator runs one or more Python frames, and from 3.10 leaves a struct on
// the C stack: a cframe, then a shim. The native frame whose part of the stack has that address is
// the one that runs them, whatever it is called. Before 3.10 the evaluator's frames are counted.

#include <span>
#include <vector>

#include "cpython/threads/thread_stack.h"
#include "native/unwind/unwinder.h"

namespace truestack {

// For AddressSpace::find_symbol, in the file that has the runtime.
constexpr std::string_view kEvaluatorSymbol = "_PyEval_EvalFrameDefault";

// One of the two, or neither for a gap.
struct MergedFrame {
  const PythonFrame* python = nullptr;
  const NativeFrame* native = nullptr;
};

// Replaces `merged` with all visible frames, outermost first. `native` is what unwind() made of
// `capture`. Python frames come just before the native frame that runs them; those whose native
// frame is not known come first, before a gap.
void merge_frames(std::span<const ThreadStack> stacks, const Layout& layout, const Capture& capture,
                  std::span<const NativeFrame> native, std::vector<MergedFrame>& merged);

}  // namespace truestack
