#include "dump/native_stacks.h"

#include <algorithm>
#include <map>

#include "analysis/code/plumbing.h"
#include "dump/tasks.h"
#include "model/native_names.h"
#include "target/native_merge.h"

namespace truestack {
namespace {

bool is_marker(const Stacks& stacks, FrameId frame) {
  return stacks[stacks[frame].function].kind == FrameKind::Marker;
}

class Interleaver {
 public:
  explicit Interleaver(Stacks& stacks) : stacks_(stacks) {}

  // A marker stays after the Python frame that it follows, or at the start.
  StackId interleave(const SeenThread& thread) {
    StackId stack{};
    const auto push = [&](FrameId frame) { stack = stacks_.push(stack, frame); };
    auto next = thread.stack.frames.begin();
    const auto end = thread.stack.frames.end();
    const auto push_markers = [&] {
      for (; next != end && is_marker(stacks_, next->id); ++next) push(next->id);
    };
    push_markers();
    for (const MergeStep& step : thread.merge) {
      if (step) {
        std::ranges::for_each(frames_at(*step), push);
      } else if (next != end) {
        push((next++)->id);
        push_markers();
      }
    }
    if (!thread.merge.empty()) return stack;
    for (; next != end; ++next) push(next->id);
    return stacks_.push(stack, stacks_.marker(kGapMarker));
  }

 private:
  const std::vector<FrameId>& frames_at(const NativeFrame& native) {
    std::vector<FrameId>& frames = named_[{native.source, native.address}];
    if (!frames.empty()) return frames;
    if (native.is_gap()) return frames = {stacks_.marker(kGapMarker)};
    for (const NativeName& name : native.names()) frames.push_back(name.intern(stacks_));
    return frames;
  }

  Stacks& stacks_;
  std::map<std::pair<CodeSource*, uint64_t>, std::vector<FrameId>> named_;
};

}  // namespace

NativeStacks::NativeStacks(AddressSpace& space, const Runtime& runtime)
    : space_(space),
      runtime_(runtime),
      evaluator_(space.find_symbol(runtime.address, kEvaluatorSymbol)) {}

void NativeStacks::copy(const Registers& registers) {
  capture_ = {registers, copy_stack(space_, registers.sp(), buffer_)};
}

std::vector<MergeStep> NativeStacks::unwind_and_merge(std::span<const ThreadStack> stacks) {
  std::vector<NativeFrame> native;
  unwind(space_, capture_, native, evaluator_);
  std::vector<MergedFrame> merged;
  merge_frames(stacks, runtime_.layout, capture_, native, merged);
  std::vector<MergeStep> steps;
  steps.reserve(merged.size());
  for (const MergedFrame& frame : merged) {
    steps.push_back(frame.python != nullptr
                        ? MergeStep()
                        : MergeStep(frame.native != nullptr ? *frame.native : NativeFrame()));
  }
  return steps;
}

void add_native_frames(Stacks& stacks, std::span<const SeenThread> seen, bool shows_plumbing,
                       DumpProcess& process) {
  Interleaver interleaver(stacks);
  PlumbingFolder folder(stacks);
  std::vector<FrameId> ids;
  for (DumpThread& thread : process.threads) {
    const SeenThread& source = *std::ranges::find(seen, thread.tid, &SeenThread::tid);
    const StackId stack = interleaver.interleave(source);
    stacks.unfold(shows_plumbing ? stack : folder.fold(stack), ids);
    // Python frames are never folded away, so each gets its variables back in turn.
    thread.frames.clear();
    auto python = source.stack.frames.begin();
    for (const FrameId id : ids) {
      const bool is_known = python != source.stack.frames.end() && python->id == id;
      thread.frames.push_back(is_known ? *python++ : DumpFrame{id});
    }
  }
  add_native_callees(stacks, process);
}

}  // namespace truestack
