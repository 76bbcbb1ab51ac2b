#include "cpython/peek_reader.h"

#include <algorithm>

#include "os/clock.h"

namespace truestack {
namespace {

constexpr size_t kSpareBytes = 2048;

// At high rates the last sample is as good a guide as a scout.
constexpr int64_t kFreshNs = 30 * kMicrosecond;

bool is_in_chunks(const Footprint& footprint, Address address) {
  return std::ranges::any_of(footprint.chunks,
                             [&](const Chunk& chunk) { return chunk.whole.contains(address); });
}

bool contains(const std::vector<PythonFrame>& frames, Address address) {
  return std::ranges::find(frames, address, &PythonFrame::address) != frames.end();
}

}  // namespace

void PeekReader::read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack) {
  scouted_root_ = Address::Null;
  if (now_ns() > footprint.fresh_until_ns) scout(thread, footprint, stack);
  stack.clear();

  // Heap frames hold nothing that ties a callee to its caller's line, so they take one more copy.
  copy_count_ = layout_.heap_frames ? 3 : 2;
  std::array<Snapshot*, 3> snapshots{};
  for (size_t i = 0; i < copy_count_; ++i)
    snapshots.at(i) = &copies_.at(i).plan(thread, footprint, kSpareBytes, i == 0);
  Snapshot::fetch(memory_, std::span(snapshots).first(copy_count_));

  ThreadCopy& sample = copies_[0];
  stack.is_gone = sample.is_gone();
  if (stack.is_gone) return;
  if (layout_.heap_frames) {
    read_heap_stack(footprint, stack);
  } else {
    read_chunk_stack(footprint, stack);
  }
  sample.read_flags(objects_, stack);

  if (sample.read_chunks(chunks_)) footprint.chunks = chunks_;
  footprint.extras.clear();
  sample.add_extras_to(footprint);
  if (!stack.frames.empty()) footprint.root = stack.frames.front().address;
  footprint.fresh_until_ns = stack.is_unsure ? 0 : now_ns() + kFreshNs;
}

// Finds out what to copy. Nothing that it reads is shown.
void PeekReader::scout(const PythonThread& thread, Footprint& footprint, ThreadStack& stack) {
  ThreadCopy& copy = copies_[0];
  copy.plan(thread, footprint, kSpareBytes, true).fetch(memory_);
  if (copy.is_gone()) return;
  const Address top = copy.top_frame();
  if (copy.read_chunks(chunks_)) footprint.chunks = chunks_;
  if (copy.walk(top, stack.frames) == WalkEnd::Root && !stack.frames.empty())
    scouted_root_ = stack.frames.front().address;
  copy.read_flags(objects_, stack);
  copy.add_extras_to(footprint);
}

size_t PeekReader::count_resolved(std::vector<PythonFrame>& frames) {
  entries_.clear();
  for (const PythonFrame& frame : frames) {
    if (frame.owner == FrameOwner::Shim) continue;
    CodeCache::Entry* entry =
        frame.code_address == Address::Null ? nullptr : codes_.get(frame.code_address);
    if (entry == nullptr) break;
    entries_.push_back(entry);
  }
  codes_.verify(entries_);
  const auto bad = std::ranges::find_if(
      frames, [&](PythonFrame& frame) { return !resolve(frame, layout_, codes_); });
  return static_cast<size_t>(bad - frames.begin());
}

bool PeekReader::is_unchanged(const PythonFrame& frame, bool also_position) const {
  return !frame.read_late &&
         std::ranges::all_of(std::span(copies_).subspan(1, copy_count_ - 1),
                             [&](const ThreadCopy& copy) {
                               const auto later = copy.planned_frame(frame.address);
                               return later && later->code_address == frame.code_address &&
                                      later->previous == frame.previous &&
                                      (!layout_.heap_frames || later->is_executing) &&
                                      (!also_position || later->position == frame.position);
                             });
}

// The thread state's top frame was read a few calls before the chunk, so it is only a hint. The
// chunk itself was copied in one go, and says which of its frames were alive then.
void PeekReader::read_chunk_stack(const Footprint& footprint, ThreadStack& stack) {
  find_live_frames(footprint);
  if (!try_top_frames(footprint, stack)) walk_from_live_frames(stack);
  stack.cut(count_resolved(stack.frames));

  const PythonFrame* caller = nullptr;
  bool is_direct = true;
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const PythonFrame& frame = stack.frames[i];
    if (!frame.is_visible()) {
      is_direct = false;
    } else if (caller == nullptr ||
               is_confirmed(*caller, frame, is_direct && !frame.entered_from_c)) {
      caller = &frame;
      is_direct = true;
    } else {
      stack.cut(i);
    }
  }
}

void PeekReader::find_live_frames(const Footprint& footprint) {
  live_.clear();
  for (const Chunk& chunk : footprint.chunks) {
    for (Address at = chunk.frames.start; add_live_frame(at, footprint);)
      at = at + live_.back().code->header.frame_bytes;
  }
  // Where the frames say whether they execute, one that doesn't and has no live callee is between
  // two calls, or has ended by an exception.
  const Address end = std::max(copies_[0].end_of_chunk_frames(), copies_[1].end_of_chunk_frames());
  const auto is_left_over = [&](const PythonFrame& frame) {
    const bool is_past_end = frame.address - end < kSpareBytes;
    return !frame.is_visible() ||
           (layout_.frame_stack_depth != kAbsent && !frame.is_executing && is_past_end);
  };
  while (!live_.empty() && is_left_over(live_.back())) live_.pop_back();
}

bool PeekReader::add_live_frame(Address address, const Footprint& footprint) {
  auto frame = copies_[0].planned_frame(address);
  if (!frame || frame->owner != FrameOwner::Thread || live_.size() == ThreadCopy::kMaxFrames)
    return false;
  const bool follows = !live_.empty() && frame->previous == live_.back().address;
  if (!follows && (is_in_chunks(footprint, frame->previous) ||
                   (frame->previous == Address::Null && !live_.empty())))
    return false;
  if (!resolve(*frame, layout_, codes_) && count_resolved(single_ = {*frame}) == 1)
    frame = single_.front();
  if (frame->code == nullptr || has_ended(*frame) ||
      frame->code->header.frame_bytes < layout_.frame_size)
    return false;
  live_.push_back(*frame);
  return true;
}

// From 3.14 a frame that ends loses its code, and doesn't resolve.
bool PeekReader::has_ended(const PythonFrame& frame) const {
  return layout_.frame_stack_depth != kAbsent && !frame.is_executing &&
         layout_.is_return[frame.code->code.opcode_at(frame.unit)];
}

// Finds what runs above the last live frame and is not in line with it: a generator, or a finalizer
// above a frame that is being torn down.
bool PeekReader::try_top_frames(const Footprint& footprint, ThreadStack& stack) {
  const Address last_live = live_.empty() ? Address::Null : live_.back().address;
  const std::array hints{copies_[1].top_frame(), copies_[0].top_frame()};
  for (const Address hint : hints) {
    if (hint == last_live || (is_in_chunks(footprint, hint) && hints[0] != hints[1])) continue;
    const WalkEnd end = copies_[0].walk(hint, stack.frames);
    if (end == WalkEnd::Broken || stack.frames.empty()) continue;
    if (end == WalkEnd::Root && last_live != Address::Null && !contains(stack.frames, last_live))
      continue;
    PythonFrame& top = stack.frames.back();
    if (top.owner == FrameOwner::Thread && (!resolve(top, layout_, codes_) || has_ended(top)))
      continue;
    if (end == WalkEnd::Root && last_live == Address::Null && top.owner == FrameOwner::Generator &&
        footprint.chunks.size() != 0 && footprint.chunks.front().frames.size != 0)
      continue;
    stack.is_truncated = end == WalkEnd::TooDeep;
    return true;
  }
  outside_hints_ = {};
  if (std::ranges::none_of(hints, [&](Address hint) {
        return hint == Address::Null || is_in_chunks(footprint, hint);
      }))
    outside_hints_ = hints;
  return false;
}

void PeekReader::walk_from_live_frames(ThreadStack& stack) {
  while (!live_.empty() && copies_[0].walk(live_.back().address, stack.frames) != WalkEnd::Root) {
    // Frames that are linked directly share the fate of the one that failed.
    stack.is_unsure = true;
    Address previous{};
    do {
      previous = live_.back().previous;
      live_.pop_back();
    } while (!live_.empty() && live_.back().address == previous);
  }
  if (live_.empty()) stack.frames.clear();
  // Both before and after the copy something ran that the copy doesn't show.
  if (outside_hints_[0] != Address::Null && !contains(stack.frames, outside_hints_[0]) &&
      !contains(stack.frames, outside_hints_[1]))
    stack.is_unsure = true;
}

bool PeekReader::is_confirmed(const PythonFrame& caller, const PythonFrame& callee,
                              bool is_direct) const {
  if (callee.read_late || has_ended(caller)) return false;
  const bool caller_stays = is_unchanged(caller, true);
  if (callee.owner == FrameOwner::Generator) return caller_stays && is_unchanged(callee, false);
  if (!is_direct || !layout_.is_call[caller.code->code.opcode_at(caller.unit)]) return caller_stays;

  // A call leaves the function that it called just above the caller's values.
  const auto holds_callee = [&](int64_t slot) {
    const Address value = copies_[0].planned_pointer(caller.stack_top + slot * kPointerSize);
    return Address{value_of(value) & ~layout_.reference_tags} == callee.function;
  };
  return (!caller.is_executing && (holds_callee(0) || holds_callee(1))) ||
         (caller_stays && is_unchanged(callee, true));
}

// Each function reuses one frame object, so a link from a callee that has returned still looks
// good. The chain is built from the root, out of the frames that every copy shows executing.
void PeekReader::read_heap_stack(const Footprint& footprint, ThreadStack& stack) {
  ThreadCopy& sample = copies_[0];
  live_.clear();
  for (const Range& range : footprint.extras) {
    const auto frame =
        range.size == layout_.frame_size ? sample.planned_frame(range.start) : std::nullopt;
    if (frame && frame->is_executing && is_unchanged(*frame, false)) live_.push_back(*frame);
  }
  std::ranges::sort(live_, {}, &PythonFrame::previous);

  const auto is_root = [&](Address root) {
    return contains(live_, root) && sample.planned_frame(root)->previous == Address::Null;
  };
  Address next = is_root(scouted_root_) ? scouted_root_ : footprint.root;
  if (!is_root(next)) next = Address::Null;
  const Address top = sample.top_frame();
  while (next != Address::Null && stack.frames.size() < ThreadCopy::kMaxFrames) {
    const PythonFrame& frame = stack.frames.emplace_back(*sample.frame(next));
    const auto callee = std::ranges::lower_bound(live_, frame.address, {}, &PythonFrame::previous);
    const bool goes_on = next != top && callee != live_.end() && callee->previous == next &&
                         is_unchanged(frame, true);
    next = goes_on ? callee->address : Address::Null;
  }
  stack.is_unsure = top != (stack.frames.empty() ? Address::Null : stack.frames.back().address);
  stack.cut(count_resolved(stack.frames));
}

}  // namespace truestack
