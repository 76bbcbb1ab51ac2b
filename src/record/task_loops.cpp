#include "record/task_loops.h"

#include <algorithm>

#include "record/task_sampler.h"

namespace truestack {
namespace {

bool is_handle(const Code& code) {
  using std::string_view_literals::operator""sv;
  return (code.name() == "Handle._run"sv || code.name() == "_run"sv) &&
         code.file().ends_with("asyncio/events.py");
}

bool is_runner(const Code& code) {
  return code.name() == "Runner.run" && code.file().ends_with("asyncio/runners.py");
}

bool is_task_step(const Code& code) {
  return code.name().starts_with("Task.__") && code.file().ends_with("asyncio/tasks.py");
}

TaskFrame as_task_frame(const PythonFrame& frame) { return {&frame.code->code, -1, frame.address}; }

}  // namespace

bool LoopFinder::is_loop_start(const PythonFrame& frame) const {
  const Code& code = frame.code->code;
  const auto lines = loop_starts_.find(code.function_key());
  return lines != loop_starts_.end() && lines->second.contains(code.line_at(frame.unit));
}

// The frame that calls the callback, if one is running.
std::optional<size_t> LoopFinder::find_loop(const TaskSampler* tasks) {
  for (size_t i = frames_.size(); i-- > 0;) {
    if (is_handle(frames_[i]->code->code)) return i;
    if (!loop_starts_.empty() && is_loop_start(*frames_[i]))
      return i + 1 < frames_.size() ? std::optional(i) : std::nullopt;
  }
  for (size_t i = 0; i + 1 < frames_.size(); ++i) {
    const PythonFrame& caller = *frames_[i];
    const PythonFrame& callee = *frames_[i + 1];
    if (caller.owner != FrameOwner::Thread || callee.owner != FrameOwner::Generator) continue;
    const Code& code = caller.code->code;
    if (is_runner(code) || (tasks != nullptr && tasks->is_task_frame(as_task_frame(callee)))) {
      loop_starts_[code.function_key()].insert(code.line_at(caller.unit));
      return i;
    }
  }
  return std::nullopt;
}

void LoopFinder::annotate(Observation& observation, std::span<const ThreadStack> stacks,
                          TaskSampler* tasks) {
  if (std::ranges::none_of(stacks, &ThreadStack::context_version)) return;
  frames_.clear();
  uint32_t version = 0;
  for (const ThreadStack& stack : stacks) {
    for (const PythonFrame& frame : stack.frames) {
      if (frame.is_visible()) frames_.push_back(&frame);
    }
    version += stack.context_version;
    if (stack.is_unsure) break;
  }
  const auto loop = find_loop(tasks);
  if (!loop) return;
  observation.sample.callback = version;

  if (tasks == nullptr || !tasks->is_supported()) return;
  size_t root = *loop + 1;
  while (root < frames_.size() && is_task_step(frames_[root]->code->code)) ++root;
  if (root == frames_.size() || frames_[root]->owner != FrameOwner::Generator) return;
  observation.task = tasks->place_of(as_task_frame(*frames_[root]));
  observation.task->outer_frames = static_cast<uint32_t>(root);
}

}  // namespace truestack
