#include "dump/stack_reader.h"

#include "dump/locals.h"

namespace truestack {

SeenStack StackReader::read_still(const SeenThread& thread, bool with_locals) {
  SeenStack seen;
  python_.begin_sample();
  last_read_.clear();
  for (const PythonThread& state : thread.states) {
    Footprint footprint;
    ThreadStack& stack = last_read_.emplace_back();
    python_.read_still(state, footprint, stack);
    python_.finish_still(stack);
    append(seen, state, stack);
  }
  if (with_locals) add_locals(heap_, stacks_, seen.places, seen.frames);
  return seen;
}

SeenStack StackReader::read_running(const SeenThread& thread) {
  // A reading learns from those before it what to copy.
  constexpr int kLooks = 4;
  SeenStack seen;
  for (const PythonThread& state : thread.states) {
    Footprint footprint;
    ThreadStack stack;
    for (int look = 0; look == 0 || (look < kLooks && stack.is_unsure); ++look) {
      python_.begin_sample();
      python_.read_running(state, footprint, stack);
    }
    append(seen, state, stack);
  }
  return seen;
}

bool StackReader::is_in_selectors(const SeenThread& thread) {
  const std::vector<DumpFrame> frames = read_still(thread, false).frames;
  return !frames.empty() &&
         stacks_[stacks_[stacks_[frames.back().id].function].file].ends_with("/selectors.py");
}

void StackReader::append(SeenStack& seen, const PythonThread& state, const ThreadStack& stack) {
  seen.holds_gil = seen.holds_gil || stack.holds_gil;
  seen.wants_gil = seen.wants_gil || stack.wants_gil;
  if (seen.is_unsure) return;
  const auto mark = [&](std::string_view marker) {
    seen.frames.push_back({stacks_.marker(marker)});
  };
  bool in_gc = python_.is_collecting(state, stack).value_or(false);
  if (stack.is_truncated) mark(kTruncatedMarker);
  for (const PythonFrame& frame : stack.frames) {
    if (frame.is_visible()) {
      const FrameId id = frame.code->code.intern_frame(stacks_, frame.unit, false);
      seen.frames.push_back({id});
      seen.places.push_back({frame.address, frame.code_address, id});
    }
    if (in_gc && frame.address == stack.collecting_frame) {
      mark(kGcMarker);
      in_gc = false;
    }
  }
  seen.is_unsure = stack.is_unsure;
  if (stack.is_unsure || in_gc) mark(stack.is_unsure ? kUnsureMarker : kGcMarker);
}

}  // namespace truestack
