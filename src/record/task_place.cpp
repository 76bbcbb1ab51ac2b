#include "record/task_place.h"

namespace truestack {

Sample as_task_sample(Stacks& stacks, Sample of_thread, const TaskPlace& place) {
  thread_local std::vector<FrameId> frames;
  stacks.unfold(of_thread.stack, frames);
  Sample sample = of_thread;
  sample.state.set(StateBit::TaskTime, true);
  sample.task = place.task;
  sample.parent_task = place.parent_task;
  sample.stack = place.parents;
  uint32_t python_frames = 0;
  for (const FrameId frame : frames) {
    if (stacks[stacks[frame].function].kind == FrameKind::Python) ++python_frames;
    if (python_frames > place.outer_frames) sample.stack = stacks.push(sample.stack, frame);
  }
  return sample;
}

}  // namespace truestack
