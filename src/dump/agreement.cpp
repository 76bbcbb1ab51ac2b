#include "dump/agreement.h"

#include <algorithm>

namespace truestack {
namespace {

// Of the Python frames. The last that is counted may have moved on within its function.
size_t count_shared(const SeenStack& a, const SeenStack& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a.places, b.places);
  const bool has_moved_on = in_a != a.places.end() && in_b != b.places.end() &&
                            in_a->frame == in_b->frame && in_a->code == in_b->code;
  return static_cast<size_t>(in_a - a.places.begin()) + (has_moved_on ? 1 : 0);
}

// Markers lie among the Python frames, and have no place.
size_t index_of_frame(const SeenStack& stack, size_t place) {
  size_t index = 0;
  for (size_t passed = 0; index < stack.frames.size(); ++index) {
    if (stack.frames[index].id != stack.places[passed].id) continue;
    if (passed == place) break;
    ++passed;
  }
  return index;
}

}  // namespace

void Agreement::add(SeenStack reading) {
  for (size_t i = 0; i < readings_.size() && !is_whole_; ++i) {
    const SeenStack& earlier = readings_[i];
    const size_t shared = count_shared(reading, earlier);
    is_whole_ = !reading.is_unsure && !earlier.is_unsure && shared == reading.places.size() &&
                shared == earlier.places.size();
    if (!is_whole_ && shared <= shared_frames_) continue;
    shared_frames_ = shared;
    best_ = readings_.size();
  }
  readings_.push_back(std::move(reading));
}

SeenStack Agreement::best(Stacks& stacks) const {
  SeenStack stack = readings_.at(best_);
  if (is_whole_) return stack;
  stack.frames.resize(shared_frames_ == 0 ? 0 : index_of_frame(stack, shared_frames_ - 1) + 1);
  stack.places.resize(shared_frames_);
  stack.frames.push_back({stacks.marker(kUnsureMarker)});
  stack.is_unsure = true;
  return stack;
}

void add_steady_locals(std::span<const SeenStack> later, SeenStack& stack) {
  size_t steady = later.empty() ? 0 : stack.places.size();
  for (const SeenStack& each : later) steady = std::min(steady, count_shared(stack, each));
  for (size_t place = 0; place < steady; ++place) {
    const auto locals_in = [&](const SeenStack& each) -> const auto& {
      return each.frames[index_of_frame(each, place)].locals;
    };
    const auto& locals = locals_in(later.front());
    if (std::ranges::all_of(later,
                            [&](const SeenStack& each) { return locals_in(each) == locals; }))
      stack.frames[index_of_frame(stack, place)].locals = locals;
  }
}

}  // namespace truestack
