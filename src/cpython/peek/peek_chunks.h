#pragma once

#include "cpython/peek/peek_calls.h"
#include "cpython/peek/peek_copies.h"

namespace truestack {

// Finds a running thread's stack in copies of its chunks (3.11 and later).
//
// The busy end of a chunk is copied in well under the time of one call, and its frames say which of
// them are alive. So the chunk, not the thread state's older pointer to the top frame, is the
// sample. Generators and shims lie elsewhere, are copied a little earlier, and must be confirmed.
class ChunkStackFinder {
 public:
  ChunkStackFinder(const Layout& layout, CodeCache& codes, PeekCopies& copies, CallJudge& calls)
      : layout_(layout), codes_(codes), copies_(copies), calls_(calls) {}

  void find(Footprint& footprint, ThreadStack& stack);

 private:
  void find_live_frames();
  bool add_live_frame(Address address);
  bool is_in_chunks(Address address) const;
  bool is_being_set_up(const PythonFrame& frame) const;
  bool has_outgrown_copy() const;

  bool link_live_frame(const PythonFrame& frame);
  void link_top_frames();
  bool follow(Address from);
  std::optional<PythonFrame> linked_frame(Address address);
  bool add_followed_frames();
  bool has_all_generators() const;
  bool is_on_c_stack(Address address) const;

  bool add_confirmed(const PythonFrame& callee, bool is_live);
  bool is_confirmed(std::span<PythonFrame> call, bool is_live);
  bool holds_callee(const ThreadCopy& copy, const PythonFrame& caller,
                    const PythonFrame& callee) const;
  bool holds_self(const PythonFrame& caller, const PythonFrame& callee);
  bool move_to_call(PythonFrame& generator, const PythonFrame& callee);

  const Layout& layout_;
  CodeCache& codes_;
  PeekCopies& copies_;
  CallJudge& calls_;
  Footprint* footprint_ = nullptr;
  ThreadStack* stack_ = nullptr;
  std::vector<PythonFrame> live_;      // in the chunks, outermost first
  std::vector<PythonFrame> followed_;  // between two live frames, innermost first
  std::optional<size_t> caller_;       // the stack's last visible frame
  bool caller_is_live_ = false;
  Address last_shim_{};
  Address last_generator_{};
};

}  // namespace truestack
