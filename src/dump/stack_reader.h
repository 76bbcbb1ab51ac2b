#pragma once

#include "cpython/heap.h"
#include "cpython/python_process.h"
#include "dump/seen_thread.h"

namespace truestack {

// Reads the stacks of one process's threads, with the walkers that a recording uses.
class StackReader {
 public:
  StackReader(PythonProcess& python, Heap& heap, Stacks& stacks)
      : python_(python), heap_(heap), stacks_(stacks) {}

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
};

}  // namespace truestack
