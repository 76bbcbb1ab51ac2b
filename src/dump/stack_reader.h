#pragma once

#include "cpython/objects/heap.h"
#include "cpython/python_process.h"
#include "dump/native_stacks.h"

namespace truestack {

// Reads the stacks of one process's threads, with the walkers that a recording uses.
class StackReader {
 public:
  StackReader(PythonProcess& python, Heap& heap, Stacks& stacks)
      : python_(python), heap_(heap), stacks_(stacks) {}

  // Serves the two calls below, and must outlive them.
  void unwind_in(AddressSpace& space) { native_.emplace(space, python_.runtime()); }

  // Call beside read_still, while the thread keeps still.
  void copy_native(const Registers& registers) { native_->copy(registers); }

  // Must follow those two, and may wait until the thread runs again.
  std::vector<MergeStep> merge_native() { return native_->unwind_and_merge(last_read_); }

  // For a thread that is not changing its stack.
  SeenStack read_still(const SeenThread& thread, bool with_locals);

  SeenStack read_running(const SeenThread& thread);

  // Whether the thread's system call is an event loop's, which CPython repeats if it is
  // interrupted.
  bool is_in_selectors(const SeenThread& thread);

 private:
  void append(SeenStack& seen, const PythonThread& state, const ThreadStack& stack);

  PythonProcess& python_;
  Heap& heap_;
  Stacks& stacks_;
  std::optional<NativeStacks> native_;
  std::vector<ThreadStack> last_read_;
};

}  // namespace truestack
