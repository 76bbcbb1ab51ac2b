#pragma once

// Reads the frames of suspended greenlets, while their threads run.
//
// Each is read twice, and counts only if it was suspended in the same frames both times.

#include <span>
#include <vector>

#include "cpython/suspended/greenlet_layout.h"
#include "cpython/suspended/task.h"
#include "cpython/threads/thread_stack.h"

namespace truestack {

struct GreenletStack {
  Address body{};
  Address object{};
  Address type{};
  Address main{};     // the object of its thread's main greenlet; null for that one
  Address handler{};  // leads to its thread state
  TaskState state = TaskState::Finished;
  std::vector<PythonFrame> frames;  // the visible ones, outermost first
  bool is_torn = false;
  bool is_truncated = false;
};

class GreenletReader {
 public:
  GreenletReader(const Layout& layout, Memory& memory, Objects& objects, CodeCache& codes,
                 GreenletLayout& greenlets)
      : layout_(layout), memory_(memory), objects_(objects), codes_(codes), greenlets_(greenlets) {}

  // Fills in each from its `body`, which may be any address.
  void read(std::span<GreenletStack> stacks);

  // Empty unless it is suspended.
  std::vector<PythonFrame> frames_of(Address object);

  bool can_read() const { return fields_.size != 0; }
  bool has_live_thread(Address main_body);

 private:
  void read_once(std::span<GreenletStack> stacks);
  void prefetch(std::span<const GreenletStack> stacks);
  View load(Range range);
  GreenletStack look_at(Address address);
  Address top_frame(View body);
  void follow_frames(View body, GreenletStack& stack);
  void resolve_frames(std::span<GreenletStack> stacks);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  CodeCache& codes_;
  GreenletLayout& greenlets_;
  GreenletFields fields_;
  Address frame_type_{};
  Snapshot snapshot_;
  std::vector<Range> loaded_;
  std::vector<CodeCache::Entry*> entries_;
};

}  // namespace truestack
