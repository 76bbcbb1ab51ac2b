#pragma once

#include <vector>

#include "cpython/thread_list.h"
#include "cpython/thread_stack.h"

namespace truestack {

// From 3.11, a thread's frames lie side by side in a list of chunks.
struct Chunk {
  Range whole;
  Range frames;  // the part in use
};

// Where a thread's stack was last time, which is the best guess at what to copy this time.
struct Footprint {
  std::vector<Chunk> chunks;  // oldest first
  std::vector<Range> extras;  // whatever lies outside them
  Address root{};             // the outermost frame
  int64_t fresh_until_ns = 0;
};

enum class WalkEnd : uint8_t { Root, TooDeep, Broken };

// A copy of one thread state and its frames. What the plan missed is read when it is needed.
class ThreadCopy {
 public:
  static constexpr size_t kMaxFrames = 64 * 1024;

  ThreadCopy(const Layout& layout, Memory& memory) : layout_(layout), memory_(memory) {}

  // Starts a new copy, with `spare_bytes` for the stack to have grown. Fetch the snapshot next.
  Snapshot& plan(const PythonThread& thread, Footprint& footprint, size_t spare_bytes,
                 bool with_locks);

  bool is_gone() const;
  Address top_frame();
  Address end_of_chunk_frames() const { return state().pointer(layout_.thread_chunk_top); }

  // Oldest first. False if the list makes no sense.
  bool read_chunks(std::vector<Chunk>& chunks);
  void load_frames_of(const Chunk& chunk) { get(chunk.frames, false); }

  std::optional<PythonFrame> frame(Address address);
  std::optional<PythonFrame> planned_frame(Address address) const;
  Address planned_pointer(Address address) const {
    return planned_.find({address, kPointerSize}).pointer(0);
  }

  // Replaces `frames` with the chain that ends in `top`, outermost first.
  WalkEnd walk(Address top, std::vector<PythonFrame>& frames);

  // Everything in `stack` but the frames. Needs a plan `with_locks`.
  void read_flags(Objects& objects, ThreadStack& stack);

  // Adds what this copy needed outside the footprint's chunks.
  void add_extras_to(Footprint& footprint) const;

 private:
  View state() const { return planned_.find({thread_.address, layout_.thread_size}); }
  View get(Range range, bool remember = true);
  std::optional<PythonFrame> parse(Address address, View bytes) const;
  std::optional<bool> handles_exception(Objects& objects);

  const Layout& layout_;
  Memory& memory_;
  PythonThread thread_;
  Snapshot planned_;
  Snapshot late_;
  std::vector<Range> needed_;
};

// Whether the thread holds the GIL or, in a free-threaded build, is attached. Only then can its
// Python stack change.
bool holds_gil(const Layout& layout, Memory& memory, const PythonThread& thread);

}  // namespace truestack
