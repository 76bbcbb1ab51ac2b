#include "record/task_loops.h"

#include <algorithm>

#include "os/self/clock.h"
#include "record/task_sampler.h"

namespace truestack {
namespace {

// Where a program or a thread begins, unlike most greenlets.
bool is_usual_root(const Code& code) {
  return code.name() == "<module>" || code.name() == "_run_module_as_main" ||
         code.file().starts_with("<frozen ") || code.file().ends_with("/threading.py");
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
    const LoopRole role = frames_[i]->code->code.loop_part().role;
    if (role == LoopRole::Handle) return i;
    if (role == LoopRole::Scheduler) {
      const bool runs_task = i + 1 < frames_.size() &&
                             frames_[i + 1]->owner == FrameOwner::Generator &&
                             !is_loop_core(frames_[i + 1]->code->code.file());
      return runs_task ? std::optional(i) : std::nullopt;
    }
    if (!loop_starts_.empty() && is_loop_start(*frames_[i]))
      return i + 1 < frames_.size() ? std::optional(i) : std::nullopt;
  }
  for (size_t i = 0; i + 1 < frames_.size(); ++i) {
    const PythonFrame& caller = *frames_[i];
    const PythonFrame& callee = *frames_[i + 1];
    if (caller.owner != FrameOwner::Thread || callee.owner != FrameOwner::Generator) continue;
    const Code& code = caller.code->code;
    if (code.loop_part().role == LoopRole::Runner ||
        (tasks != nullptr && tasks->is_task_frame(as_task_frame(callee)))) {
      loop_starts_[code.function_key()].insert(code.line_at(caller.unit));
      return i;
    }
  }
  return std::nullopt;
}

void LoopFinder::annotate_task(Observation& observation, size_t loop, TaskSampler& tasks) {
  size_t root = loop + 1;
  while (root < frames_.size() && is_task_step(frames_[root]->code->code)) ++root;
  if (root == frames_.size() || frames_[root]->owner != FrameOwner::Generator) return;
  observation.task = tasks.place_of(as_task_frame(*frames_[root]));
  observation.task->outer_frames = static_cast<uint32_t>(root);
}

// A greenlet that blocks is read only once, so a new root can't wait for the next search.
const LoopFinder::Imports& LoopFinder::imports_of(const Interpreter& interpreter, const Code& root,
                                                  Modules& modules) {
  constexpr int64_t kImportSearchEveryNs = 100 * kMillisecond;
  const int64_t now = now_ns();
  if (now >= next_import_search_ns_) {
    next_import_search_ns_ = now + kImportSearchEveryNs;
    searched_roots_.clear();
  }
  if (!searched_roots_.insert(root.function_key()).second) return imports_;
  const auto has = [&](std::string_view name) {
    return modules.find(interpreter, name) != Address::Null;
  };
  imports_.greenlet = imports_.greenlet || has("greenlet");
  if (!imports_.greenlet) return imports_;
  imports_.hub = imports_.hub || has("gevent.hub") || has("eventlet.hubs");
  imports_.sqlalchemy = imports_.sqlalchemy || has("sqlalchemy");
  return imports_;
}

// For a stack that has none of a loop's frames, on a thread that has switched contexts.
bool LoopFinder::is_in_greenlet_of_loop(const PythonThread& thread, Modules& modules) {
  const Code& root = frames_[0]->code->code;
  // Its workers are there to block.
  if (root.file().ends_with("gevent/threadpool.py")) return false;
  const auto known = loops_.find(thread.serial);
  if (known != loops_.end() && known->second == Loop::Hub) return true;
  if (is_usual_root(root)) return false;
  const Imports& imports = imports_of(thread.interpreter, root, modules);
  // A hub that is never idle may have no samples.
  if (imports.hub && thread.serial == 1) {
    loops_[thread.serial] = Loop::Hub;
    return true;
  }
  if (imports.sqlalchemy) return known != loops_.end();
  has_loose_greenlets_ = has_loose_greenlets_ || (imports.greenlet && !imports.hub);
  return false;
}

void LoopFinder::annotate(Observation& observation, const Reading& reading, Modules& modules,
                          TaskSampler* tasks) {
  constexpr size_t kMostLoops = 4096;
  const std::span stacks = reading.stacks;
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
  if (frames_.empty()) return;
  if (loops_.size() > kMostLoops) loops_.clear();
  const PythonThread& thread = reading.bindings[0].state;
  if (const auto loop = find_loop(tasks)) {
    observation.sample.callback = version;
    loops_.try_emplace(thread.serial, Loop::Coroutines);
    if (tasks != nullptr && tasks->reader().reads_coroutines())
      annotate_task(observation, *loop, *tasks);
    return;
  }
  if (frames_[0]->code->code.loop_part().role == LoopRole::Hub) {
    loops_[thread.serial] = Loop::Hub;
    return;
  }
  const bool is_in_loop = std::ranges::any_of(frames_, [](const PythonFrame* frame) {
    return frame->code->code.loop_part().role != LoopRole::None;
  });
  if (is_in_loop || observation.is_truncated) return;
  const bool is_callback = is_in_greenlet_of_loop(thread, modules);
  if (is_callback) observation.sample.callback = version;
  if (tasks != nullptr && (is_callback || tasks->reader().has_greenlets(thread.address)))
    observation.task = tasks->place_of(as_task_frame(*frames_[0]));
}

}  // namespace truestack
