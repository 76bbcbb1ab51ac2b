#include "dump/native_frames.h"

#include <algorithm>
#include <map>

#include "analysis/code/plumbing.h"
#include "dump/tasks.h"
#include "model/native_names.h"

namespace truestack {
namespace {

class Interleaver {
 public:
  Interleaver(Stacks& stacks, bool shows_plumbing)
      : stacks_(stacks), folder_(stacks), shows_plumbing_(shows_plumbing) {}

  std::vector<DumpFrame> frames_of(const SeenThread& thread) {
    const StackId stack = stack_of(thread);
    std::vector<FrameId> ids;
    stacks_.unfold(shows_plumbing_ ? stack : folder_.fold(stack), ids);
    // Python frames are never folded away, so each gets its variables back in turn.
    std::vector<DumpFrame> frames;
    auto python = thread.stack.frames.begin();
    for (const FrameId id : ids) {
      const bool is_known = python != thread.stack.frames.end() && python->id == id;
      frames.push_back(is_known ? *python++ : DumpFrame{id});
    }
    return frames;
  }

 private:
  StackId stack_of(const SeenThread& thread) {
    std::vector<FrameId> python(thread.stack.frames.size());
    std::ranges::transform(thread.stack.frames, python.begin(), &DumpFrame::id);
    std::vector<FrameId> all;
    if (thread.merge.empty()) {
      all = python;
      all.push_back(stacks_.marker(kGapMarker));
    } else {
      interleave(stacks_, python, thread.merge, all, [&](const NativeFrame& native) {
        std::ranges::copy(frames_at(native), std::back_inserter(all));
      });
    }
    StackId stack{};
    for (const FrameId frame : all) stack = stacks_.push(stack, frame);
    return stack;
  }

  const std::vector<FrameId>& frames_at(const NativeFrame& native) {
    std::vector<FrameId>& frames = named_[{native.source, native.address}];
    if (!frames.empty()) return frames;
    if (native.is_gap()) return frames = {stacks_.marker(kGapMarker)};
    for (const NativeName& name : native.names()) frames.push_back(name.intern(stacks_));
    return frames;
  }

  Stacks& stacks_;
  PlumbingFolder folder_;
  bool shows_plumbing_;
  std::map<std::pair<CodeSource*, uint64_t>, std::vector<FrameId>> named_;
};

}  // namespace

void add_native_frames(Stacks& stacks, std::span<const SeenThread> seen, bool shows_plumbing,
                       DumpProcess& process) {
  Interleaver interleaver(stacks, shows_plumbing);
  for (DumpThread& thread : process.threads)
    thread.frames = interleaver.frames_of(*std::ranges::find(seen, thread.tid, &SeenThread::tid));
  add_native_callees(stacks, process);
}

std::vector<DumpFrame> with_native_frames(Stacks& stacks, const SeenThread& thread) {
  return Interleaver(stacks, false).frames_of(thread);
}

}  // namespace truestack
