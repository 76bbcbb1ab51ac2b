#include "cpython/peek/peek_reader.h"

#include <algorithm>

#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr size_t kScoutReads = 10;

// At high rates the last sample is as good a guide as a scout.
constexpr int64_t kFreshNs = 30 * kMicrosecond;

// Each costs time between the copies, in which the thread moves on.
constexpr size_t kFamiliarHeapFrames = 32;
constexpr size_t kFamiliarGenerators = 8;
constexpr size_t kFormerChunks = 4;
constexpr size_t kForgetAfterSamples = 100;

// Enough of a generator's frame for its values, most of the time.
constexpr size_t kGeneratorBytes = 384;

}  // namespace

void PeekReader::read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack) {
  scouted_root_ = Address::Null;
  if (now_ns() > footprint.fresh_until_ns) scout(thread, footprint);
  stack.clear();
  copies_.take(thread, footprint);
  stack.is_gone = copies_.sample().is_gone();
  if (stack.is_gone) return;
  if (layout_.heap_frames) {
    find_heap_stack(footprint, stack);
  } else {
    chunk_stack_.find(footprint, stack);
  }
  stack.cut(copies_.count_named(stack.frames));
  if (layout_.heap_frames) stack.cut(count_confirmed(stack.frames));
  read_flags(program_, copies_.sample(), objects_, stack);
  remember(stack, footprint);
}

Range PeekReader::extent_of(const PythonFrame& frame) const {
  return {
      frame.address,
      std::max(layout_.frame_size,
               layout_.heap_frames ? 0 : std::min(kGeneratorBytes, rest_of_page(frame.address)))};
}

// A chunk that has just been popped has no predecessor, as if it were the oldest. But the oldest
// does change when greenlets switch, and then it starts with a frame.
void PeekReader::update_chunks(Footprint& footprint) {
  if (!copies_.sample().read_chunks(chunks_)) return;
  if (!chunks_.empty() && !footprint.chunks.empty() &&
      chunks_[0].whole != footprint.chunks[0].whole) {
    auto first = copies_.sample().frame(chunks_[0].frames.start);
    if (!first || copies_.count_named({&*first, 1}) == 0 || first->code == nullptr) return;
  }
  // A stack that swings will be back in the chunks that it has left, which get the same addresses.
  const size_t most = footprint.wide_samples == 0 ? 0 : chunks_.size() + kFormerChunks;
  for (size_t i = chunks_.size(); i < std::min(most, footprint.chunks.size()); ++i) {
    const Chunk& former = footprint.chunks[i];
    if (std::ranges::find(chunks_, former.whole, &Chunk::whole) != chunks_.end()) break;
    chunks_.push_back({former.whole, {former.frames.start, 0}});
  }
  footprint.chunks = chunks_;
}

// Finds out what to copy. Nothing that it reads is shown.
void PeekReader::scout(const PythonThread& thread, Footprint& footprint) {
  ThreadCopy& copy = copies_.sample();
  copy.plan(thread, footprint, {.spare_bytes = 1024, .with_locks = false}).fetch(memory_);
  if (copy.is_gone()) return;
  const Address top = copy.top_frame();
  update_chunks(footprint);
  if (!layout_.heap_frames && !copy.runs_generator()) return;
  // A long search would delay the sample out of the code that made it long.
  if (top != std::exchange(footprint.top, top)) copy.limit_late_reads(kScoutReads);
  Address at = top;
  Address milestone{};  // moves at each power of two, so a cycle meets it soon
  for (size_t count = 1; at != Address::Null && at != milestone && count <= ThreadCopy::kMaxFrames;
       ++count) {
    const auto frame = copy.frame(at);
    if (!frame) break;
    if (frame->owner == FrameOwner::Generator) footprint.extras.push_back(extent_of(*frame));
    if (frame->previous == Address::Null) scouted_root_ = at;
    if (std::has_single_bit(count)) milestone = at;
    at = frame->previous;
  }
  if (copy.runs_generator()) copy.add_extras_to(footprint);
}

// Each function reuses one frame object, so the link from a callee that has returned still looks
// good. The chain is built from the root, out of the frames that the sample shows executing.
void PeekReader::find_heap_stack(const Footprint& footprint, ThreadStack& stack) {
  ThreadCopy& sample = copies_.sample();
  executing_.clear();
  for (const Range& range : footprint.extras) {
    const auto frame =
        range.size == layout_.frame_size ? sample.planned_frame(range.start) : std::nullopt;
    const bool is_repeat = !executing_.empty() && executing_.back().address == range.start;
    if (frame && !is_repeat && frame->is_executing) executing_.push_back(*frame);
  }
  std::ranges::sort(executing_, {}, &PythonFrame::previous);

  // Other greenlets have roots too.
  const auto find_root = [&](Address address) {
    return std::ranges::find_if(executing_, [&](const PythonFrame& frame) {
      return frame.address == address && frame.previous == Address::Null &&
             copies_.stays_linked(frame);
    });
  };
  auto next = find_root(scouted_root_);
  if (next == executing_.end()) next = find_root(footprint.root);
  const Address top = sample.top_frame();
  for (bool goes_on = next != executing_.end();
       goes_on && stack.frames.size() < ThreadCopy::kMaxFrames;) {
    const PythonFrame& frame = stack.frames.emplace_back(*next);
    const auto callees =
        std::ranges::equal_range(executing_, frame.address, {}, &PythonFrame::previous);
    next =
        std::ranges::find_if(callees, [&](const PythonFrame& each) { return each.address == top; });
    if (next == callees.end()) next = callees.begin();
    goes_on = frame.address != top && !callees.empty();
  }
  stack.is_unsure = top != (stack.frames.empty() ? Address::Null : stack.frames.back().address);
}

size_t PeekReader::count_confirmed(std::span<const PythonFrame> frames) {
  for (size_t i = 1; i < frames.size(); ++i) {
    const bool is_steady = copies_.stays_put(frames[i - 1]) && copies_.stays_linked(frames[i]);
    if (!calls_.confirms(frames.subspan(i - 1, 2), is_steady)) return i;
  }
  return frames.size();
}

void PeekReader::remember(const ThreadStack& stack, Footprint& footprint) {
  update_chunks(footprint);
  if (!stack.frames.empty()) footprint.root = stack.frames.front().address;
  footprint.fresh_until_ns = stack.is_unsure ? 0 : now_ns() + kFreshNs;

  // A scout that starts in short-lived frames seldom gets down to the outer ones, and the same
  // addresses come up again and again.
  const size_t most = layout_.heap_frames ? kFamiliarHeapFrames : kFamiliarGenerators;
  std::vector<Range>& familiar = footprint.familiar;
  footprint.extras.clear();
  for (const PythonFrame& frame : stack.frames) {
    if (frame.owner != FrameOwner::Generator) continue;
    const Range extent = footprint.extras.emplace_back(extent_of(frame));
    if (footprint.extras.size() > most / 2) continue;
    std::erase(familiar, extent);
    familiar.insert(familiar.begin(), extent);
  }
  familiar.resize(std::min(familiar.size(), most));
  if (copies_.sample().runs_generator() || stack.is_unsure)
    copies_.sample().add_extras_to(footprint);
  footprint.quiet_samples =
      footprint.extras.empty() && !stack.is_unsure ? footprint.quiet_samples + 1 : 0;
  if (footprint.quiet_samples > kForgetAfterSamples) familiar.clear();
  footprint.extras.insert(footprint.extras.end(), familiar.begin(), familiar.end());
  for (const PythonFrame& frame : executing_) {
    if (copies_.stays_linked(frame)) footprint.extras.push_back(extent_of(frame));
  }
}

}  // namespace truestack
