#include "cpython/peek/peek_copies.h"

#include <algorithm>

#include "os/self/clock.h"

namespace truestack {

void PeekCopies::take(const PythonThread& thread, Footprint& footprint) {
  constexpr size_t kSpareBytes = 2048;
  constexpr size_t kWideSpareBytes = 16 * 1024;  // a whole chunk
  // What lies outside the chunks is copied at another moment than they are. More copies, in
  // changing order and separate calls, keep a loop that matches our pace from passing for steady.
  count_ = footprint.extras.empty() ? 2 : copies_.size();
  std::array<Snapshot*, kMostCopies> snapshots{};
  for (size_t i = 0; i < count_; ++i) {
    const bool is_wide = i == 0 && footprint.wide_samples != 0;
    snapshots.at(i) = &copies_.at(i).plan(thread, footprint,
                                          {.spare_bytes = is_wide ? kWideSpareBytes : kSpareBytes,
                                           .with_locks = i == 0,
                                           .chunks_first = i % 2 == 1,
                                           .with_chunks = i == 0 || count_ > 2});
  }
  taken_ns_ = now_ns();
  for (size_t i = 0; i < count_; i += 2)
    Snapshot::fetch(memory_, std::span(snapshots).subspan(i, 2));
}

bool PeekCopies::stays(const PythonFrame& frame, size_t copies, bool at_position) const {
  return std::ranges::all_of(
      std::span(copies_).first(std::min(copies, count_)), [&](const ThreadCopy& copy) {
        const auto other = copy.planned_frame(frame.address);
        return other && other->code_address == frame.code_address &&
               other->previous == frame.previous && (!layout_.heap_frames || other->is_executing) &&
               (!at_position || other->position == frame.position);
      });
}

bool PeekCopies::stays_linked(const PythonFrame& frame, size_t copies) const {
  return stays(frame, copies, false);
}
bool PeekCopies::stays_put(const PythonFrame& frame, size_t copies) const {
  return stays(frame, copies, true);
}

bool PeekCopies::is_still_there(const PythonFrame& frame) {
  const auto now = sample().frame_as_it_is_now(frame.address);
  return now && now->code_address == frame.code_address && now->position == frame.position;
}

size_t PeekCopies::count_named(std::span<PythonFrame> frames) {
  entries_.clear();
  for (const PythonFrame& frame : frames) {
    if (frame.owner == FrameOwner::Shim) continue;
    CodeCache::Entry* entry = codes_.get(frame.code_address);
    if (entry == nullptr) break;
    if (!codes_.is_old(*entry) || !codes_.was_just_verified(*entry)) entries_.push_back(entry);
  }
  codes_.verify(entries_);

  constexpr int64_t kShortestCompileNs = 50 * kMicrosecond;
  const bool is_late = now_ns() - taken_ns_ > kShortestCompileNs;
  const PythonFrame* caller = nullptr;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!resolve(frames[i], layout_, codes_)) return i;
    if (!frames[i].is_visible()) continue;
    // Loading takes long enough for short-lived code to be succeeded by other code. It was not, if
    // its caller is still at the same call.
    if (caller != nullptr && codes_.may_be_successor(*frames[i].code, is_late) &&
        !is_still_there(*caller))
      return i;
    caller = &frames[i];
  }
  return frames.size();
}

}  // namespace truestack
