#pragma once

// Finds an event loop's callback, and the task that it runs, in a thread's stack.
//
// asyncio calls every callback from Handle._run. A compiled loop such as uvloop has no frames, so
// its callbacks follow the line that started it, which is learnt from the first task seen there.

#include <unordered_set>

#include "cpython/threads/thread_stack.h"
#include "record/timeline.h"

namespace truestack {

class TaskSampler;

class LoopFinder {
 public:
  // `tasks` is null unless tasks are recorded.
  LoopFinder(Session& session, TaskSampler* tasks) : session_(session), tasks_(tasks) {}

  // Sets the callback and the task. `stacks` made the observation.
  void annotate(Observation& observation, std::span<const ThreadStack> stacks);
  void renew(ProfileCopier& keep);

 private:
  enum class Role : uint8_t { Unknown, None, Handle, Runner, TaskStep };
  struct Entry {
    const PythonFrame* frame;
    FrameId id;
    FunctionId function;
  };

  Role role_of(FunctionId id);
  std::optional<size_t> find_loop();

  Session& session_;
  TaskSampler* tasks_;
  std::vector<Role> roles_;  // by function
  std::unordered_set<FrameId> loop_starts_;
  std::vector<Entry> entries_;
};

}  // namespace truestack
