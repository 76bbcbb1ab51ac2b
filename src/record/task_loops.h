#pragma once

// Finds an event loop's callback, and the task that it runs, in a thread's stack.
//
// asyncio calls every callback from Handle._run. A compiled loop such as uvloop has no frames, so
// its callbacks follow the line that started it, which is learnt from the first task seen there.

#include <set>
#include <unordered_map>

#include "record/ids/interner.h"

namespace truestack {

class TaskSampler;

class LoopFinder {
 public:
  // Sets the callback and the task. `stacks` made the observation. `tasks` is null unless tasks are
  // recorded.
  void annotate(Observation& observation, std::span<const ThreadStack> stacks, TaskSampler* tasks);

 private:
  bool is_loop_start(const PythonFrame& frame) const;
  std::optional<size_t> find_loop(const TaskSampler* tasks);

  std::unordered_map<uint64_t, std::set<int32_t>> loop_starts_;  // lines, by their function's key
  std::vector<const PythonFrame*> frames_;
};

}  // namespace truestack
