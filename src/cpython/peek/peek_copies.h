#pragma once

#include <vector>

#include "cpython/outside/thread_copy.h"

namespace truestack {

// Copies of a running thread, taken one right after the other. The first is the sample; the others
// serve only to confirm or contradict it.
class PeekCopies {
 public:
  PeekCopies(const Layout& layout, Memory& memory, CodeCache& codes)
      : layout_(layout),
        memory_(memory),
        codes_(codes),
        copies_(layout.heap_frames ? kMostCopies : 4, ThreadCopy(layout, memory)) {}

  void take(const PythonThread& thread, Footprint& footprint);

  ThreadCopy& sample() { return copies_[0]; }
  ThreadCopy& second() { return copies_[1]; }
  std::span<ThreadCopy> all() { return std::span(copies_).first(count_); }

  // Whether the first `copies` show the frame with the same code and caller, and also position.
  bool stays_linked(const PythonFrame& frame, size_t copies = SIZE_MAX) const;
  bool stays_put(const PythonFrame& frame, size_t copies = SIZE_MAX) const;

  // Reads the frame once more, now.
  bool is_still_there(const PythonFrame& frame);

  // Verifies the frames' code. Returns how many, from the outermost, are sure to be named right.
  size_t count_named(std::span<PythonFrame> frames);

 private:
  bool stays(const PythonFrame& frame, size_t copies, bool at_position) const;

  // Heap frames hold nothing that ties a callee to its caller's line, so they need the most.
  static constexpr size_t kMostCopies = 6;

  const Layout& layout_;
  Memory& memory_;
  CodeCache& codes_;
  std::vector<ThreadCopy> copies_;
  size_t count_ = 0;
  int64_t taken_ns_ = 0;
  std::vector<CodeCache::Entry*> entries_;
};

}  // namespace truestack
