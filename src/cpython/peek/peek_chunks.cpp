#include "cpython/peek/peek_chunks.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxFollowed = 4096;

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
  stack.is_unsure =
      !std::ranges::all_of(live_, [&](const PythonFrame& frame) { return link_live_frame(frame); });
  if (!stack.is_unsure) link_top_frames();
  stack.is_unsure =
      stack.is_unsure || live_.size() == ThreadCopy::kMaxFrames || has_outgrown_copy();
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
  for (const Chunk& chunk : footprint_->chunks) {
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
  // The cached code may be a predecessor of the real one.
  if (!resolve(*frame, layout_, codes_) && copies_.count_named({&*frame, 1}) == 0) return false;
  if (has_ended(*frame) || frame->code->header.frame_bytes < layout_.frame_size) return false;
  live_.push_back(*frame);
  return true;
}

// From 3.14 a frame that has been torn down also loses its code, and doesn't even resolve.
bool ChunkStackFinder::has_ended(const PythonFrame& frame) const {
  return !frame.is_executing && layout_.is_return[frame.code->code.opcode_at(frame.unit)];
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
  if (!live_.empty() && !has_steady_gap && has_all_generators()) return;

  const Address before = copies_.sample().top_frame();
  const Address after = copies_.second().top_frame();
  const bool is_steady = before == after;
  // In the middle of a yield, the top frame is one that is no longer linked.
  const Address generator = copies_.sample().innermost_generator();
  const bool has_steady_generator =
      generator != Address::Null && generator == copies_.second().innermost_generator();
  for (const Address top : {after, before, has_steady_generator ? generator : after}) {
    if (is_in_chunks(top) && !is_steady) continue;
    if (!follow(top)) continue;
    const bool is_in_line = !followed_.empty() && followed_.front().owner == FrameOwner::Thread;
    if (is_in_line &&
        (!resolve(followed_.front(), layout_, codes_) || has_ended(followed_.front())))
      continue;
    stack_->is_unsure = !add_followed_frames();
    return;
  }
  // Both before and after the chunk was copied, a generator ran that the stack doesn't have.
  const auto is_missing = [&](const ThreadCopy& copy) {
    return copy.runs_generator() &&
           std::ranges::find(stack_->frames, copy.innermost_generator(), &PythonFrame::address) ==
               stack_->frames.end();
  };
  stack_->is_unsure = (is_missing(copies_.sample()) && is_missing(copies_.second())) ||
                      (live_.empty() && before != Address::Null && after != Address::Null);
}

// Collects the frames from `from` down to the end of the stack so far.
bool ChunkStackFinder::follow(Address from) {
  return follow(from, copies_.sample()) || follow(from, copies_.second());
}

bool ChunkStackFinder::follow(Address from, ThreadCopy& copy) {
  const Address goal = stack_->frames.empty() ? Address::Null : stack_->frames.back().address;
  followed_.clear();
  for (Address at = from; at != goal; at = followed_.back().previous) {
    const auto frame =
        at == Address::Null || followed_.size() == kMaxFollowed ? std::nullopt : copy.frame(at);
    if (!frame) return false;
    followed_.push_back(*frame);
  }
  return true;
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
  if (callee.is_visible() && caller_) {
    PythonFrame& caller = frames[*caller_];
    const bool is_inlined_call = *caller_ + 1 == frames.size() && !callee.entered_from_c &&
                                 callee.owner == FrameOwner::Thread;
    bool is_confirmed = false;
    if (!is_live) {
      is_confirmed = is_steady_call(caller, callee);
    } else if (!caller_is_live_) {
      is_confirmed =
          (is_inlined_call && move_to_call(caller, callee)) || copies_.stays_put(caller, 2);
    } else {
      const bool has_witness =
          is_inlined_call && layout_.is_call[caller.code->code.opcode_at(caller.unit)];
      is_confirmed = has_witness
                         ? holds_callee(copies_.sample(), caller, callee) ||
                               (copies_.is_still_there(caller) && copies_.is_still_there(callee))
                         : !(is_inlined_call && caller.is_executing);
    }
    if (!is_confirmed) return false;
  }
  if (callee.is_visible()) {
    caller_ = frames.size();
    caller_is_live_ = is_live;
  }
  if (callee.owner == FrameOwner::Generator) last_generator_ = callee.address;
  frames.push_back(callee);
  return true;
}

// The callee was copied before and after its caller, but in a fast loop the two can still belong to
// different turns. Where one has been seen, every copy must agree.
bool ChunkStackFinder::is_steady_call(const PythonFrame& caller, const PythonFrame& callee) {
  const size_t copies = caller.code->has_fast_loop ? SIZE_MAX : 2;
  if (!copies_.stays_linked(callee, copies) || !copies_.stays_put(caller, copies)) return false;
  if (!copies_.shows_fast_loop(caller, callee)) return true;
  caller.code->has_fast_loop = true;
  return false;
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
