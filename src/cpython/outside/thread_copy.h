#pragma once

#include <vector>

#include "cpython/threads/thread_list.h"
#include "cpython/threads/thread_stack.h"

namespace truestack {

// From 3.11, a thread's frames lie side by side in a list of chunks.
struct Chunk {
  Range whole;
  Range frames;  // the part in use
};

// Where a thread's stack was last time, which is the best guess at what to copy this time.
struct Footprint {
  std::vector<Chunk> chunks;    // oldest first
  std::vector<Range> extras;    // whatever lies outside them
  std::vector<Range> familiar;  // frames outside the chunks in recent samples, latest first
  size_t quiet_samples = 0;     // in a row, without any
  size_t wide_samples = 0;      // still to come, since the stack has outgrown a copy
  Address top{};
  Address outermost_shim{};
  Address root{};  // the outermost frame
  int64_t fresh_until_ns = 0;
};

// A copy of one thread state and its frames. What the plan missed is read when it is needed.
class ThreadCopy {
 public:
  static constexpr size_t kMaxFrames = 64 * 1024;

  ThreadCopy(const Layout& layout, Memory& memory) : layout_(layout), memory_(memory) {}

  struct Plan {
    size_t spare_bytes = 0;     // for the stack to have grown
    bool with_locks = true;     // the GIL and the collector
    bool chunks_first = false;  // before the extras
    bool with_chunks = true;
  };

  // Starts a new copy. Fetch the snapshot next.
  Snapshot& plan(const PythonThread& thread, Footprint& footprint, Plan plan);
  void limit_late_reads(size_t count) { late_reads_left_ = count; }

  View get(Range range, bool remember = true);

  const PythonThread& thread() const { return thread_; }
  bool is_gone() const;
  Address top_frame();
  Address innermost_handler() const { return state().pointer(layout_.thread_handled); }
  Address own_handler() const { return thread_.address + layout_.thread_outermost_handled; }
  bool runs_generator() const { return innermost_handler() != own_handler(); }
  // The frame of the innermost running generator, or null. From 3.11.
  Address innermost_generator() const {
    return runs_generator() ? innermost_handler() + layout_.handled_to_frame : Address::Null;
  }
  Address end_of_chunk_frames() const { return state().pointer(layout_.thread_chunk_top); }

  // Oldest first. False if the list makes no sense.
  bool read_chunks(std::vector<Chunk>& chunks);

  std::optional<PythonFrame> frame(Address address);
  std::optional<PythonFrame> planned_frame(Address address) const;
  std::optional<PythonFrame> frame_as_it_is_now(Address address);
  bool has_planned(Range range) const { return static_cast<bool>(planned_.find(range)); }
  Address planned_pointer(Address address) const {
    return planned_.find({address, kPointerSize}).pointer(0);
  }

  // Adds what this copy needed outside the footprint's chunks.
  void add_extras_to(Footprint& footprint) const;

 private:
  View state() const { return planned_.find({thread_.address, layout_.thread_size}); }

  const Layout& layout_;
  Memory& memory_;
  PythonThread thread_;
  Snapshot planned_;
  Snapshot late_;
  std::vector<Range> standing_;  // what the next plan has in any case
  std::vector<Range> needed_;
  size_t late_reads_left_ = 0;
};

// Nothing if the bytes are no frame's.
std::optional<PythonFrame> parse_frame(const Layout& layout, Address address, View bytes);

// Of a frame in a chunk, which has its code.
bool has_returned(const PythonFrame& frame, const Layout& layout);

// Whether the thread holds the GIL or, in a free-threaded build, is attached. Only then can its
// Python stack change.
bool holds_gil(const Layout& layout, Memory& memory, const PythonThread& thread);

}  // namespace truestack
