#pragma once

#include <span>

#include "cpython/threads/thread_stack.h"
#include "dump/seen_thread.h"
#include "native/unwind/unwinder.h"

namespace truestack {

// Adds native frames to the stacks of one process. The three steps are apart because only the
// first needs the thread to keep still, and only the last is slow.
class NativeStacks {
 public:
  NativeStacks(AddressSpace& space, const Runtime& runtime);

  void copy(const Registers& registers);

  // Of the last copy. `stacks` were read with it.
  std::vector<MergeStep> unwind_and_merge(std::span<const ThreadStack> stacks);

 private:
  AddressSpace& space_;
  const Runtime& runtime_;
  Address evaluator_;
  Capture capture_;
  std::string buffer_;
};

// Names the native frames of `seen`, and puts them among the Python frames of its DumpThread.
void add_native_frames(Stacks& stacks, std::span<const SeenThread> seen, bool shows_plumbing,
                       DumpProcess& process);

}  // namespace truestack
