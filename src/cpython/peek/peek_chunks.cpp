#include "cpython/peek/peek_chunks.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxFollowed = 4096;
constexpr ptrdiff_t kBusyFrames = 8;
constexpr size_t kWideSamples = 1000;

// How far one entry into the evaluator can be below the one before it, for all we assume. A
// thread's stack is larger than this, so what lies within it is no heap object.
constexpr uint64_t kShimReach = 48 * 1024;

}  // namespace

void ChunkStackFinder::find(Footprint& footprint, ThreadStack& stack) {
  footprint_ = &footprint;
  stack_ = &stack;
  caller_.reset();
  last_shim_ = last_generator_ = Address::Null;
  find_live_frames();
  const auto unlinked = std::ranges::find_if_not(
      live_, [&](const PythonFrame& frame) { return link_live_frame(frame); });
  if (live_.end() - unlinked == 1 && is_being_set_up(live_.back())) {
    live_.pop_back();
  } else {
    stack.is_unsure = unlinked != live_.end();
  }
  if (!stack.is_unsure) link_top_frames();
  const bool has_outgrown = has_outgrown_copy();
  stack.is_unsure = stack.is_unsure || live_.size() == ThreadCopy::kMaxFrames || has_outgrown;
  if (has_outgrown) {
    footprint.wide_samples = kWideSamples;
  } else if (footprint.wide_samples != 0) {
    --footprint.wide_samples;
  }
}

// Its caller is still passing it the arguments.
bool ChunkStackFinder::is_being_set_up(const PythonFrame& frame) const {
  return frame.unit <= frame.code->header.first_traceable && !stack_->frames.empty() &&
         frame.previous == stack_->frames.back().address;
}

// The scout's guess at what to copy is overtaken by a fast descent, or by a switch of greenlets.
bool ChunkStackFinder::has_outgrown_copy() const {
  return std::ranges::none_of(copies_.all().first(2), [&](const ThreadCopy& copy) {
    const Address end = copy.end_of_chunk_frames();
    return end == Address::Null ||
           copies_.sample().has_planned({end + -kPointerSize, kPointerSize});
  });
}

bool ChunkStackFinder::is_in_chunks(Address address) const {
  return std::ranges::any_of(footprint_->chunks,
                             [&](const Chunk& chunk) { return chunk.whole.contains(address); });
}

void ChunkStackFinder::find_live_frames() {
  live_.clear();
  Address older{};
  for (const Chunk& chunk : footprint_->chunks) {
    // It may have been freed since it was seen, and be another thread's by now.
    if (copies_.sample().planned_pointer(chunk.whole.start + layout_.chunk_previous) !=
        std::exchange(older, chunk.whole.start))
      break;
    for (Address at = chunk.frames.start; add_live_frame(at);)
      at = at + live_.back().code->header.frame_bytes;
  }
  // Where frames say whether they execute, an innermost one that doesn't is either between two
  // calls or has ended by an exception. The thread state tells which.
  const Address end =
      std::max(copies_.sample().end_of_chunk_frames(), copies_.second().end_of_chunk_frames());
  const auto is_left_over = [&](const PythonFrame& frame) {
    const bool is_past_end =
        frame.address >= end && std::ranges::any_of(footprint_->chunks, [&](const Chunk& chunk) {
          return chunk.whole.contains(frame.address) && chunk.whole.contains(end);
        });
    return !frame.is_visible() ||
           (layout_.frame_stack_depth != kAbsent && !frame.is_executing && is_past_end);
  };
  while (!live_.empty() && is_left_over(live_.back())) live_.pop_back();
}

bool ChunkStackFinder::add_live_frame(Address address) {
  auto frame = copies_.sample().planned_frame(address);
  if (!frame || frame->owner != FrameOwner::Thread || live_.size() == ThreadCopy::kMaxFrames)
    return false;
  const Address below = live_.empty() ? Address::Null : live_.back().address;
  if (frame->previous != below &&
      (frame->previous == Address::Null || is_in_chunks(frame->previous)))
    return false;
  // A frame that was executing had no inlined callee then. This one is older or newer.
  if (!live_.empty() && frame->previous == below && !frame->entered_from_c &&
      live_.back().is_executing)
    return false;
  // The cached code may be a predecessor of the real one.
  if (!resolve(*frame, layout_, codes_) && copies_.count_named({&*frame, 1}) == 0) return false;
  if (has_returned(*frame, layout_) || frame->code->header.frame_bytes < layout_.frame_size)
    return false;
  live_.push_back(*frame);
  return true;
}

bool ChunkStackFinder::link_live_frame(const PythonFrame& frame) {
  // A shim hides nothing but generators. If those are all accounted for, it needn't be read, which
  // is as well: it is overwritten as soon as its call returns.
  if (is_on_c_stack(frame.previous) && has_all_generators()) {
    last_shim_ = frame.previous;
    stack_->frames.push_back({.address = frame.previous, .owner = FrameOwner::Shim});
    return add_confirmed(frame, true);
  }
  return follow(frame.previous) && add_followed_frames() && add_confirmed(frame, true);
}

bool ChunkStackFinder::is_on_c_stack(Address address) const {
  if (last_shim_ == Address::Null)
    return address != Address::Null && address == footprint_->outermost_shim;
  return address < last_shim_ && last_shim_ - address < kShimReach;
}

bool ChunkStackFinder::has_all_generators() const {
  return last_generator_ == copies_.sample().innermost_generator() &&
         last_generator_ == copies_.second().innermost_generator();
}

// Above the last live frame there may be generators, or a finalizer on top of a frame that is being
// torn down.
void ChunkStackFinder::link_top_frames() {
  const Address end = copies_.sample().end_of_chunk_frames();
  const bool has_steady_gap =
      end == copies_.second().end_of_chunk_frames() &&
      (live_.empty() || end != live_.back().address + live_.back().code->header.frame_bytes);
  // The thread state's first copy says whether a generator runs. To heed the second too would give
  // a generator the moments both before it starts and after it yields.
  const Address generator = copies_.sample().innermost_generator();
  if (!live_.empty() && !has_steady_gap && last_generator_ == generator) return;

  const Address before = copies_.sample().top_frame();
  const Address after = copies_.second().top_frame();
  const bool is_steady = before == after;
  // In the middle of a yield, the top frame is one that is no longer linked.
  for (const Address top : {before, generator == Address::Null ? after : generator}) {
    if (is_in_chunks(top) && !is_steady) continue;
    if (!follow(top)) continue;
    const bool is_in_line = !followed_.empty() && followed_.front().owner == FrameOwner::Thread;
    if (is_in_line &&
        (!resolve(followed_.front(), layout_, codes_) || has_returned(followed_.front(), layout_)))
      continue;
    stack_->is_unsure = !add_followed_frames();
    return;
  }
  const bool lacks_generator =
      generator != Address::Null &&
      std::ranges::find(stack_->frames, generator, &PythonFrame::address) == stack_->frames.end();
  stack_->is_unsure =
      lacks_generator || (live_.empty() && before != Address::Null && after != Address::Null);
}

// Collects the frames from `from` down to the end of the stack so far.
bool ChunkStackFinder::follow(Address from) {
  const Address goal = stack_->frames.empty() ? Address::Null : stack_->frames.back().address;
  followed_.clear();
  for (Address at = from; at != goal; at = followed_.back().previous) {
    const auto frame =
        at == Address::Null || followed_.size() == kMaxFollowed ? std::nullopt : linked_frame(at);
    if (!frame) return false;
    followed_.push_back(*frame);
  }
  return true;
}

// A generator has its link only while it runs, so any copy that shows it running serves.
std::optional<PythonFrame> ChunkStackFinder::linked_frame(Address address) {
  const auto is_linked = [](const std::optional<PythonFrame>& frame) {
    return frame && (frame->previous != Address::Null || frame->owner != FrameOwner::Generator);
  };
  const auto first = copies_.sample().frame(address);
  if (is_linked(first)) return first;
  for (const ThreadCopy& copy : copies_.all().subspan(1)) {
    if (auto other = copy.planned_frame(address); is_linked(other)) return other;
  }
  return first;
}

bool ChunkStackFinder::add_followed_frames() {
  for (; !followed_.empty(); followed_.pop_back()) {
    PythonFrame& frame = followed_.back();
    if (frame.owner == FrameOwner::Shim) {
      if (frame.previous != Address::Null || !layout_.has_base_frame) {
        if (last_shim_ == Address::Null) footprint_->outermost_shim = frame.address;
        last_shim_ = frame.address;
      }
      stack_->frames.push_back(frame);
    } else if (copies_.count_named({&frame, 1}) == 0 || !add_confirmed(frame, false)) {
      return false;
    }
  }
  return true;
}

bool ChunkStackFinder::add_confirmed(const PythonFrame& callee, bool is_live) {
  std::vector<PythonFrame>& frames = stack_->frames;
  frames.push_back(callee);
  if (callee.is_visible()) {
    if (caller_ && !is_confirmed(std::span(frames).subspan(*caller_), is_live)) {
      frames.pop_back();
      return false;
    }
    caller_ = frames.size() - 1;
    caller_is_live_ = is_live;
  }
  if (callee.owner == FrameOwner::Generator) last_generator_ = callee.address;
  return true;
}

// `is_live` says that the callee is one of the sample's own frames.
bool ChunkStackFinder::is_confirmed(std::span<PythonFrame> call, bool is_live) {
  PythonFrame& caller = call.front();
  const PythonFrame& callee = call.back();
  const bool is_inlined = call.size() == 2 && !callee.entered_from_c;
  if (!is_live)
    return calls_.confirms(call, copies_.stays_linked(callee, 2) && copies_.stays_put(caller, 2));
  if (!caller_is_live_) {
    return (is_inlined && move_to_call(caller, callee)) ||
           calls_.confirms(call, copies_.stays_put(caller, 2));
  }
  // A call through C takes longer than the copying of two neighbours.
  if (!is_inlined) return true;
  // Even one frame's copy can tear, at the busy end, between its position and its values.
  const bool is_near_top = &callee - stack_->frames.data() + kBusyFrames >= std::ssize(live_);
  const bool has_witness = holds_callee(copies_.sample(), caller, callee)
                               ? !is_near_top || calls_.is_no_stranger(call)
                               : holds_self(caller, callee) && calls_.is_usual(call);
  return has_witness || calls_.proves(call);
}

// A property or __getitem__ that is inlined leaves its object in the same way as a call its
// function. Only instructions that have a cache are ever specialised to do so.
bool ChunkStackFinder::holds_self(const PythonFrame& caller, const PythonFrame& callee) {
  const uint8_t opcode = caller.code->code.opcode_at(caller.unit);
  if (layout_.is_call[opcode] || layout_.cache_units.at(opcode) == 0 ||
      caller.unit <= caller.code->header.first_traceable)
    return false;
  const ThreadCopy& copy = copies_.sample();
  const Address slot = copy.planned_pointer(caller.stack_top);
  if (slot != Address::Null)
    return slot == copy.planned_pointer(callee.address + layout_.frame_locals);
  // 3.12 clears the slot of a property's object. A call would have a function in the next.
  return layout_.frame_stack_depth != kAbsent &&
         copy.planned_pointer(caller.stack_top + kPointerSize) != callee.function;
}

// A call leaves the function that it called just above the caller's values.
bool ChunkStackFinder::holds_callee(const ThreadCopy& copy, const PythonFrame& caller,
                                    const PythonFrame& callee) const {
  const auto holds = [&](int64_t slot) {
    const Address value = copy.planned_pointer(caller.stack_top + slot * kPointerSize);
    return Address{value_of(value) & ~layout_.reference_tags} == callee.function;
  };
  return !caller.is_executing && layout_.is_call[caller.code->code.opcode_at(caller.unit)] &&
         (holds(0) || holds(1));
}

// The generator was copied at other moments than its callee. Any that shows it in this call serves.
bool ChunkStackFinder::move_to_call(PythonFrame& generator, const PythonFrame& callee) {
  for (const ThreadCopy& copy : copies_.all()) {
    auto other = copy.planned_frame(generator.address);
    if (other && other->code_address == generator.code_address &&
        resolve(*other, layout_, codes_) && holds_callee(copy, *other, callee)) {
      generator.position = other->position;
      generator.unit = other->unit;
      return true;
    }
  }
  return false;
}

}  // namespace truestack
