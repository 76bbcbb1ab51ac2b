#include "cpython/walk/exact_reader.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kSpareBytes = 1024;

}  // namespace

bool ExactReader::read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack) {
  stack.clear();
  copy_.plan(thread, footprint, {.spare_bytes = kSpareBytes}).fetch(memory_);
  stack.is_gone = copy_.is_gone();
  if (stack.is_gone) return true;
  if (!copy_.read_chunks(footprint.chunks)) {
    footprint.chunks.clear();
    return false;
  }
  for (const Chunk& chunk : footprint.chunks) copy_.load_frames_of(chunk);

  const WalkEnd end = copy_.walk(copy_.top_frame(), stack.frames);
  stack.is_truncated = end == WalkEnd::TooDeep;
  copy_.read_flags(objects_, stack);
  footprint.extras.clear();
  copy_.add_extras_to(footprint);
  if (end == WalkEnd::Broken || !fits_chunks(stack, footprint.chunks) || !resolve_all(stack.frames))
    return false;
  footprint.root = stack.frames.empty() ? Address::Null : stack.frames.front().address;
  return true;
}

// A half-made link leads to a frame that has ended, or stops short of the root.
bool ExactReader::fits_chunks(const ThreadStack& stack, const std::vector<Chunk>& chunks) const {
  if (layout_.heap_frames) return true;
  const auto oldest =
      std::ranges::find_if(chunks, [](const Chunk& each) { return each.frames.size != 0; });
  const auto outermost = std::ranges::find(stack.frames, FrameOwner::Thread, &PythonFrame::owner);
  if (outermost == stack.frames.end() || oldest == chunks.end())
    return outermost == stack.frames.end() && oldest == chunks.end();
  if (outermost->address != oldest->frames.start && !stack.is_truncated) return false;

  auto chunk = oldest;
  Address caller{};
  for (const PythonFrame& frame : stack.frames) {
    if (frame.owner != FrameOwner::Thread) continue;
    while (chunk != chunks.end() && !chunk->frames.contains(frame.address)) ++chunk;
    if (chunk == chunks.end() || (chunk->frames.contains(caller) && frame.address <= caller))
      return false;
    caller = frame.address;
  }
  return true;
}

bool ExactReader::resolve_all(std::vector<PythonFrame>& frames) {
  entries_.clear();
  for (PythonFrame& frame : frames) {
    const bool fits = resolve(frame, layout_, codes_);
    CodeCache::Entry* entry = fits ? frame.code : codes_.get(frame.code_address);
    if (!fits && entry == nullptr) return false;
    if (entry != nullptr && (!fits || !codes_.is_old(*entry))) entries_.push_back(entry);
  }
  codes_.verify(entries_);
  return std::ranges::all_of(frames, [&](PythonFrame& frame) {
    return (frame.code != nullptr && !frame.code->is_replaced) || resolve(frame, layout_, codes_);
  });
}

void ExactReader::verify_old_code(ThreadStack& stack) {
  entries_.clear();
  for (const PythonFrame& frame : stack.frames) {
    if (frame.code != nullptr) entries_.push_back(frame.code);
  }
  codes_.verify(entries_);
  const auto replaced = std::ranges::find_if(stack.frames, [](const PythonFrame& frame) {
    return frame.code != nullptr && frame.code->is_replaced;
  });
  stack.cut(static_cast<size_t>(replaced - stack.frames.begin()));
}

}  // namespace truestack
