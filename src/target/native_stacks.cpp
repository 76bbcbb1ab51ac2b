#include "target/native_stacks.h"

#include <algorithm>
#include <utility>

#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr size_t kUnplaced = SIZE_MAX;

// The Python frames of one entry into the evaluator, and the compiled ones that they call. Only the
// first of a stack may have none but compiled ones.
struct Run {
  std::span<const PythonFrame> frames;
  size_t owner = kUnplaced;  // among the native frames
};

void add_runs(const ThreadStack& stack, const Layout& layout, std::vector<Run>& runs) {
  const std::span frames(stack.frames);
  size_t start = 0;
  for (size_t end = 1; end <= frames.size(); ++end) {
    if (end < frames.size() &&
        (frames[end].is_compiled() || (!layout.heap_frames && !frames[end].entered_from_c &&
                                       frames[end].owner != FrameOwner::Shim)))
      continue;
    runs.push_back({frames.subspan(start, end - start)});
    start = end;
  }
}

size_t owner_of(Address anchor, std::span<const NativeFrame> native) {
  const auto owner = std::ranges::find_if(
      native, [&](const NativeFrame& frame) { return frame.stack.contains(anchor); });
  return owner == native.end() ? kUnplaced : static_cast<size_t>(owner - native.begin());
}

// Pairs runs with `owners`, both outermost first. For a few instructions at each call, the
// innermost of either has no partner yet, so counting starts from the root if both reach it.
void pair_up(std::span<Run> runs, std::span<const size_t> owners, bool from_root) {
  if (!runs.empty() && runs[0].frames[0].is_compiled()) runs = runs.subspan(1);
  const size_t count = std::min(runs.size(), owners.size());
  runs = from_root ? runs.first(count) : runs.last(count);
  owners = from_root ? owners.first(count) : owners.last(count);
  for (size_t i = 0; i < count; ++i) runs[i].owner = owners[i];
}

void place_by_cframes(std::span<Run> runs, const ThreadStack& stack, const Layout& layout,
                      const Capture& capture, std::span<const NativeFrame> native) {
  // The root of the chain is part of the thread state, which is on the heap.
  constexpr size_t kLargestStack = 64U << 20U;
  const int64_t to_previous = std::max(layout.cframe_frame, 0) + kPointerSize;
  if (!runs.empty() && runs[0].frames[0].is_compiled()) runs = runs.subspan(1);
  std::vector<size_t> owners;
  Address cframe = stack.c_frame;
  while (const auto previous = capture.word_at(cframe + to_previous)) {
    if (*previous == 0 || owners.size() > runs.size()) break;
    owners.push_back(owner_of(cframe, native));
    cframe = Address{*previous};
  }
  std::ranges::reverse(owners);
  const bool is_whole =
      !native.front().is_gap() || !Range{capture.registers.sp(), kLargestStack}.contains(cframe);
  // In 3.10, a frame is linked for a few instructions longer than its cframe.
  const size_t after = owners.empty() ? 0 : std::min(owners.back(), native.size()) + 1;
  for (size_t i = after; is_whole && i < native.size() && owners.size() < runs.size(); ++i) {
    if (native[i].is_evaluator) owners.push_back(i);
  }
  pair_up(runs, owners, is_whole && !stack.is_truncated);
}

void place_by_counting(std::span<Run> runs, std::span<const NativeFrame> native,
                       bool is_truncated) {
  std::vector<size_t> owners;
  for (size_t i = 0; i < native.size(); ++i) {
    if (native[i].is_gap()) owners.clear();
    if (native[i].is_evaluator) owners.push_back(i);
  }
  pair_up(runs, owners, !is_truncated && std::ranges::none_of(native, &NativeFrame::is_gap));
}

// Nothing says which native frame runs a compiled one. But a compiled program has them all in its
// own file, so that file's last frame is one of them or lies inside them.
size_t first_inside_compiled(const Run& outermost, std::span<const NativeFrame> native) {
  const bool is_program = std::ranges::any_of(outermost.frames, &PythonFrame::is_compiled) &&
                          outermost.owner == kUnplaced && !native.front().is_gap();
  size_t first = native.size() - 1;
  while (is_program && native[first].source != native.front().source) --first;
  return first;
}

void place(std::span<const ThreadStack> stacks, const Layout& layout, const Capture& capture,
           std::span<const NativeFrame> native, std::vector<Run>& runs) {
  const bool has_shims = layout.first_shim_owner != kAbsent;
  const bool has_cframes = !has_shims && layout.thread_c_stack != kAbsent;
  for (const ThreadStack& stack : stacks) {
    const size_t first = runs.size();
    add_runs(stack, layout, runs);
    if (has_cframes)
      place_by_cframes(std::span(runs).subspan(first), stack, layout, capture, native);
  }
  if (has_shims) {
    for (Run& run : runs) {
      const PythonFrame& first = run.frames.front();
      if (first.owner == FrameOwner::Shim) run.owner = owner_of(first.address, native);
    }
  } else if (!has_cframes) {
    place_by_counting(runs, native, std::ranges::any_of(stacks, &ThreadStack::is_truncated));
  }
}

// With a gap before them, if it is not known that the last frame called the first of these.
void append_native(std::span<const NativeFrame> frames, bool lacks_link,
                   std::vector<MergeStep>& merged) {
  if (lacks_link && (frames.empty() || !frames.front().is_gap()))
    merged.emplace_back(NativeFrame());
  merged.insert(merged.end(), frames.begin(), frames.end());
}

}  // namespace

std::vector<MergeStep> merge_frames(std::span<const ThreadStack> stacks, const Layout& layout,
                                    const Capture& capture, std::span<const NativeFrame> native) {
  thread_local std::vector<Run> runs;
  runs.clear();
  place(stacks, layout, capture, native, runs);

  std::vector<MergeStep> merged;
  merged.reserve(native.size() + capture.kernel.size() +
                 (stacks.empty() ? 1 : stacks[0].frames.size()));
  size_t next = 0;
  bool follows_compiled = false;
  const auto add_native_until = [&](size_t end) {
    const bool lacks_link = follows_compiled || (next == 0 && !merged.empty());
    if (std::exchange(follows_compiled, false))
      next = std::max(next, end < native.size() ? end : first_inside_compiled(runs[0], native));
    append_native(native.first(end).subspan(std::min(next, end)), lacks_link, merged);
    next = std::max(next, end);
  };
  for (const Run& run : runs) {
    if (run.owner != kUnplaced && run.owner > next) {
      // What lies outside a truncated stack would seem to call its outermost frame.
      if (merged.empty() && stacks.front().is_truncated) next = run.owner;
      add_native_until(run.owner);
    }
    for (const PythonFrame& frame : run.frames) {
      if (frame.is_visible()) merged.emplace_back();
      follows_compiled = follows_compiled || frame.is_compiled();
    }
  }
  add_native_until(native.size());
  return merged;
}

Capture NativeStacks::capture(const Registers& registers) {
  return {registers, copy_stack(space_, registers.sp(), stack_copy_), {}, now_ns()};
}

std::vector<MergeStep> NativeStacks::merge(const Capture& capture,
                                           std::span<const ThreadStack> stacks) {
  if (evaluator_ == Address::Null)
    evaluator_ = space_.find_symbol(runtime_.address, "libpython", "_PyEval_EvalFrameDefault");
  unwind(space_, capture, native_, evaluator_);
  return merge_frames(stacks, runtime_.layout, capture, native_);
}

}  // namespace truestack
