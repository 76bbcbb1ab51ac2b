#pragma once

#include "cpython/peek/thread_copy.h"

namespace truestack {

// Reads the stack of a thread that is not changing it.
class ExactReader {
 public:
  ExactReader(const Layout& layout, Memory& memory, Objects& objects, CodeCache& codes)
      : layout_(layout), memory_(memory), objects_(objects), codes_(codes), copy_(layout, memory) {}

  // False if the thread was caught between two steps of linking a frame.
  bool read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack);

  // Must follow read, and may wait until the thread runs again: it checks the code objects that
  // have lived too long to be likely to die just now. If one has, the stack ends before it.
  void verify_old_code(ThreadStack& stack);

 private:
  bool fits_chunks(const ThreadStack& stack, const std::vector<Chunk>& chunks) const;
  bool resolve_all(std::vector<PythonFrame>& frames);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  CodeCache& codes_;
  ThreadCopy copy_;
  std::vector<CodeCache::Entry*> entries_;
};

}  // namespace truestack
