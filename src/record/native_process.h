#pragma once

#include <memory>

#include "cpython/layout/locate.h"
#include "record/native_namer.h"
#include "target/native_merge.h"

namespace truestack {

// The native side of one program.
class NativeProcess {
 public:
  // `runtime` must outlive it. `parent` is the program that forked this one, if that is known.
  NativeProcess(CodeLibrary& library, Memory& memory, pid_t pid, const Runtime& runtime,
                const NativeProcess* parent)
      : library_(library),
        runtime_(runtime),
        space_(library, memory, pid, parent != nullptr ? &parent->space_ : nullptr) {}

  AddressSpace& space() { return space_; }

  // `python_stack` is what was made of `stacks`, markers included. Null if the thread runs Python
  // code that `stacks` lack, as it does until its thread state has been found.
  std::shared_ptr<MergedStack> merge(const Capture& capture, std::span<const ThreadStack> stacks,
                                     Stacks& interned, StackId python_stack);

 private:
  void add_kernel_frames(const Capture& capture, MergedStack& stack);

  CodeLibrary& library_;
  const Runtime& runtime_;
  AddressSpace space_;
  Address evaluator_{};
  std::vector<NativeFrame> native_;
  std::vector<MergedFrame> merged_;
  std::vector<FrameId> python_;
};

}  // namespace truestack
