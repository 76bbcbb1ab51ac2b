#pragma once

#include "cpython/objects/heap.h"
#include "dump/seen_thread.h"
#include "target/reading.h"

namespace truestack {

// Turns the stacks of one process's threads into those of a dump.
class StackReader {
 public:
  StackReader(PythonProcess& python, Heap& heap, Stacks& stacks)
      : python_(python), heap_(heap), stacks_(stacks) {}

  // Variables are read now, so for them the thread must still be where its stacks say.
  SeenStack describe(std::span<const Binding> bindings, std::span<const ThreadStack> stacks,
                     bool with_locals);

  Stacks& stacks() { return stacks_; }

  // The rest is for memory that never changes, such as a core's.

  SeenStack read_still(const SeenThread& thread, bool with_locals);

  // The space must outlive the two calls below, which follow read_still.
  void unwind_in(AddressSpace& space) { native_.emplace(space, python_.runtime()); }
  void copy_native(const Registers& registers) { capture_ = native_->capture(registers); }
  std::vector<MergeStep> merge_native() { return native_->merge(capture_, last_read_); }

 private:
  PythonProcess& python_;
  Heap& heap_;
  Stacks& stacks_;
  std::optional<NativeStacks> native_;
  Capture capture_;
  std::vector<ThreadStack> last_read_;
};

}  // namespace truestack
