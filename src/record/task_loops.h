#pragma once

// Finds an event loop's callback, and the task that it runs, in a thread's stack.
//
// asyncio calls every callback from Handle._run, and Trio every task from its scheduler. A compiled
// loop such as uvloop has no frames, so its callbacks follow the line that started it, which is
// learnt from the first task seen there. A greenlet's stack has no caller at all: it is a callback
// if its thread has a hub, or a loop whose frames it hides.

#include <set>
#include <unordered_map>

#include "record/ids/interner.h"
#include "target/reading.h"

namespace truestack {

class TaskSampler;

class LoopFinder {
 public:
  // Sets the callback and the task. `reading` made the observation. `tasks` is null unless tasks
  // are recorded.
  void annotate(Observation& observation, const Reading& reading, Modules& modules,
                TaskSampler* tasks);

  // True once, when a greenlet has been seen that belongs to no loop.
  bool take_news_of_greenlets() { return has_loose_greenlets_ && !std::exchange(has_told_, true); }

 private:
  enum class Loop : uint8_t { Hub, Coroutines };
  struct Imports {
    bool greenlet = false;
    bool hub = false;
    bool sqlalchemy = false;
  };

  bool is_loop_start(const PythonFrame& frame) const;
  std::optional<size_t> find_loop(const TaskSampler* tasks);
  void annotate_task(Observation& observation, size_t loop, TaskSampler& tasks);
  const Imports& imports_of(const Interpreter& interpreter, const Code& root, Modules& modules);
  bool is_in_greenlet_of_loop(const PythonThread& thread, Modules& modules);

  std::unordered_map<uint64_t, std::set<int32_t>> loop_starts_;  // lines, by their function's key
  std::vector<const PythonFrame*> frames_;
  std::unordered_map<uint64_t, Loop> loops_;  // by the serial of a thread state
  Imports imports_;
  int64_t next_import_search_ns_ = 0;
  std::set<uint64_t> searched_roots_;  // function keys, until then
  bool has_loose_greenlets_ = false;
  bool has_told_ = false;
};

}  // namespace truestack
