#pragma once

// Places Python frames among native ones.
//
// Each entry into the evaluator runs one or more Python frames, and from 3.10 leaves a struct on
// the C stack: a cframe, then a shim. The native frame whose part of the stack has that address is
// the one that runs them, whatever it is called. Before 3.10 the evaluator's frames are counted.

#include <memory>

#include "cpython/layout/locate.h"
#include "cpython/threads/thread_stack.h"
#include "native/unwind/unwinder.h"

namespace truestack {

// A native frame, a gap or, if empty, the next Python frame.
using MergeStep = std::optional<NativeFrame>;

// All visible frames, outermost first. `native` is what unwind() made of `capture`. Python frames
// come just before the native frame that runs them; those whose native frame is not known come
// first, before a gap.
std::vector<MergeStep> merge_frames(std::span<const ThreadStack> stacks, const Layout& layout,
                                    const Capture& capture, std::span<const NativeFrame> native);

// The native side of one program. `runtime` must outlive it.
class NativeStacks {
 public:
  // Of a live process. `parent` is of the program that forked this one, if that is known.
  NativeStacks(CodeLibrary& library, Memory& memory, pid_t pid, const Runtime& runtime,
               const NativeStacks* parent)
      : own_space_(std::make_unique<AddressSpace>(library, memory, pid,
                                                  parent != nullptr ? &parent->space_ : nullptr)),
        space_(*own_space_),
        runtime_(runtime) {}

  NativeStacks(AddressSpace& space, const Runtime& runtime) : space_(space), runtime_(runtime) {}

  AddressSpace& space() { return space_; }

  // Only this needs the thread to keep still. The result lasts until the next call.
  Capture capture(const Registers& registers);

  // Unwinds the capture, and places among its frames those of `stacks`, which were read with it.
  std::vector<MergeStep> merge(const Capture& capture, std::span<const ThreadStack> stacks);

 private:
  std::unique_ptr<AddressSpace> own_space_;
  AddressSpace& space_;
  const Runtime& runtime_;
  Address evaluator_{};
  std::string stack_copy_;
  std::vector<NativeFrame> native_;
};

// Replaces `all` with the frames of `python`, and between them those that `add_native` appends for
// each native step. A marker stays after the Python frame that it follows, or at the start.
template <typename AddNative>
void interleave(const Stacks& stacks, std::span<const FrameId> python,
                std::span<const MergeStep> steps, std::vector<FrameId>& all, AddNative add_native) {
  auto next = python.begin();
  const auto add_markers = [&] {
    while (next != python.end() && stacks[stacks[*next].function].kind == FrameKind::Marker)
      all.push_back(*next++);
  };
  all.clear();
  add_markers();
  for (const MergeStep& step : steps) {
    if (step) {
      add_native(*step);
    } else if (next != python.end()) {
      all.push_back(*next++);
      add_markers();
    }
  }
}

}  // namespace truestack
