#pragma once

// Reads the stack of a thread that keeps running.
//
// A read that is retried until it looks good favours slow, steady code. So there is one read, of
// several copies in a row. The first is the sample; the others only confirm it, call by call from
// the root, and the stack ends where they can't. docs/engines.md has the rules and their reasons.

#include <array>

#include "cpython/thread_copy.h"

namespace truestack {

class PeekReader {
 public:
  PeekReader(const Layout& layout, Memory& memory, Objects& objects, CodeCache& codes)
      : layout_(layout),
        memory_(memory),
        objects_(objects),
        codes_(codes),
        copies_{{{layout, memory}, {layout, memory}, {layout, memory}}} {}

  void read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack);

 private:
  void scout(const PythonThread& thread, Footprint& footprint, ThreadStack& stack);
  size_t count_resolved(std::vector<PythonFrame>& frames);
  bool is_unchanged(const PythonFrame& frame, bool also_position) const;

  // From 3.11.
  void read_chunk_stack(const Footprint& footprint, ThreadStack& stack);
  void find_live_frames(const Footprint& footprint);
  bool add_live_frame(Address address, const Footprint& footprint);
  bool try_top_frames(const Footprint& footprint, ThreadStack& stack);
  void walk_from_live_frames(ThreadStack& stack);
  bool has_ended(const PythonFrame& frame) const;
  bool is_confirmed(const PythonFrame& caller, const PythonFrame& callee, bool is_direct) const;

  // Before 3.11.
  void read_heap_stack(const Footprint& footprint, ThreadStack& stack);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  CodeCache& codes_;
  std::array<ThreadCopy, 3> copies_;
  size_t copy_count_ = 0;
  Address scouted_root_{};
  std::array<Address, 2> outside_hints_{};
  std::vector<PythonFrame> live_;
  std::vector<PythonFrame> single_;
  std::vector<Chunk> chunks_;
  std::vector<CodeCache::Entry*> entries_;
};

}  // namespace truestack
