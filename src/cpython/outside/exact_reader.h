#pragma once

#include "cpython/outside/thread_copy.h"

namespace truestack {

// Runs the walker from outside, on a copy of a thread that is not changing its stack.
class ExactReader {
 public:
  ExactReader(const Layout& layout, Memory& memory, Objects& objects, CodeCache& codes)
      : program_(walker_program(layout)),
        memory_(memory),
        objects_(objects),
        codes_(codes),
        copy_(layout, memory) {}

  // A thread that was caught between two steps of linking a frame gives the frames that are sure.
  void read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack);

  // Must follow read, and may wait until the thread runs again: it checks the code objects that
  // have lived too long to be likely to die just now. If one has, the stack ends before it.
  void verify_old_code(ThreadStack& stack);

 private:
  ts_program program_;
  Memory& memory_;
  Objects& objects_;
  CodeCache& codes_;
  ThreadCopy copy_;
  std::vector<CodeCache::Entry*> entries_;
};

// Everything in `stack` but the frames. Needs a plan `with_locks`.
void read_flags(const ts_program& program, ThreadCopy& copy, Objects& objects, ThreadStack& stack);

}  // namespace truestack
