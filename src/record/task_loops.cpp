#include "record/task_loops.h"

#include <algorithm>

#include "record/task_sampler.h"

namespace truestack {

LoopFinder::Role LoopFinder::role_of(FunctionId id) {
  if (index_of(id) >= roles_.size()) roles_.resize(index_of(id) + 1);
  Role& role = roles_[index_of(id)];
  if (role != Role::Unknown) return role;
  const Stacks& stacks = session_.profile.stacks;
  const std::string& name = stacks[stacks[id].name];
  const std::string& file = stacks[stacks[id].file];
  role = Role::None;
  if (file.ends_with("asyncio/events.py") && (name == "Handle._run" || name == "_run"))
    role = Role::Handle;
  if (file.ends_with("asyncio/runners.py") && name == "Runner.run") role = Role::Runner;
  if (file.ends_with("asyncio/tasks.py") && name.starts_with("Task.__")) role = Role::TaskStep;
  return role;
}

// The frame that calls the callback, if one is running.
std::optional<size_t> LoopFinder::find_loop() {
  for (size_t i = entries_.size(); i-- > 0;) {
    if (role_of(entries_[i].function) == Role::Handle) return i;
    if (!loop_starts_.empty() && loop_starts_.contains(entries_[i].id))
      return i + 1 < entries_.size() ? std::optional(i) : std::nullopt;
  }
  for (size_t i = 0; i + 1 < entries_.size(); ++i) {
    const Entry& caller = entries_[i];
    const Entry& callee = entries_[i + 1];
    if (caller.frame->owner != FrameOwner::Thread || callee.frame->owner != FrameOwner::Generator)
      continue;
    if (role_of(caller.function) == Role::Runner ||
        (tasks_ != nullptr && tasks_->is_task_frame(callee.frame->address, callee.function))) {
      loop_starts_.insert(caller.id);
      return i;
    }
  }
  return std::nullopt;
}

void LoopFinder::annotate(Observation& observation, std::span<const ThreadStack> stacks) {
  if (tasks_ != nullptr) observation.sample.state.set(StateBit::TaskTime, false);
  if (std::ranges::none_of(stacks, &ThreadStack::context_version)) return;
  Stacks& names = session_.profile.stacks;
  entries_.clear();
  uint32_t version = 0;
  for (const ThreadStack& stack : stacks) {
    for (const PythonFrame& frame : stack.frames) {
      if (!frame.is_visible()) continue;
      const FrameId id = frame.code->code.intern_frame(names, frame.unit, session_.options.opcodes);
      entries_.push_back({&frame, id, names[id].function});
    }
    version += stack.context_version;
    if (stack.is_unsure) break;
  }
  const auto loop = find_loop();
  if (!loop) return;
  observation.sample.callback = version;

  if (tasks_ == nullptr || !tasks_->is_supported()) return;
  size_t root = *loop + 1;
  while (root < entries_.size() && role_of(entries_[root].function) == Role::TaskStep) ++root;
  if (root == entries_.size() || entries_[root].frame->owner != FrameOwner::Generator) return;
  observation.task = tasks_->place_of(entries_[root].frame->address, entries_[root].function);
  observation.task->outer_frames = static_cast<uint32_t>(root);
}

void LoopFinder::renew(ProfileCopier& keep) {
  roles_.clear();
  for (const FrameId start : std::exchange(loop_starts_, {})) loop_starts_.insert(keep(start));
}

}  // namespace truestack
