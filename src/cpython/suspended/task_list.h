#pragma once

// Lists the tasks of asyncio and Trio in a process, a few at a time, while it runs.
//
// Each runner of Trio has a set of them. Before 3.14 all of asyncio's are in a WeakSet. From then
// on that holds only those written in Python, and the others are in a ring for each thread, oldest
// first. Either may change between two steps.
//
// A walk along a ring ends whenever its short tasks happen to be gone, and so finds too few. But
// their addresses are soon used again. So each recent address is looked at once, as a set's slot
// is, and the rings only add new ones.

#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cpython/suspended/trio_runners.h"

namespace truestack {

class TaskList {
 public:
  TaskList(const Layout& layout, Memory& memory, Objects& objects, Modules& modules)
      : layout_(layout),
        memory_(memory),
        objects_(objects),
        modules_(modules),
        trio_(layout, memory, objects, modules) {}

  // Starts a new pass.
  void begin(std::span<const PythonThread> threads);
  bool is_done() const { return recent_.empty() && sources_.empty(); }

  // Appends tasks that this pass has not given yet, with about the work of `count`, so perhaps
  // none. Some may have finished.
  void take(size_t count, std::vector<Address>& tasks);

  // The thread that runs `loop`, or null. It lasts until the next pass.
  const PythonThread* thread_of(Address loop);

  bool has_met_unknown_trio() const { return trio_.has_met_unknown(); }

 private:
  enum class Shape : uint8_t { WeakSet, Set, Ring };
  struct Source {
    Address address;
    Shape shape;
  };
  struct Node {
    Address next, previous;
  };
  struct Visit {
    Address node, previous;
  };

  Address find_registry(const Interpreter& interpreter);
  void add_runners();
  bool is_ring(Address head);
  void add_ring(Address expected, std::optional<int64_t>& shift);
  Address running_loop(const PythonThread& thread);

  // Each says whether it has come to the end.
  bool take_from_set(Source source, size_t& work, std::vector<Address>& tasks);
  bool take_from_ring(Address head, size_t& work, std::vector<Address>& tasks);
  void take_recent(size_t& work, std::vector<Address>& tasks);
  Address resume_ring(Address head);
  void give(Address task, std::vector<Address>& tasks);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  Modules& modules_;
  TrioRunners trio_;
  std::map<std::pair<Address, uint32_t>, Address> registries_;
  // Of asyncio's fields, in this patch release.
  std::optional<int64_t> thread_shift_;
  std::optional<int64_t> interpreter_shift_;

  std::unordered_map<Address, uint32_t> ages_;  // passes since a ring had a task there

  std::vector<PythonThread> threads_;
  std::vector<Address> recent_;  // yet to be looked at
  std::vector<Source> sources_;  // the last is being read
  std::unordered_set<Address> given_;
  std::unordered_map<Address, const PythonThread*> loops_;
  std::vector<Address> loop_threads_;  // where loops were found in the last pass
  size_t steps_ = 0;
  uint64_t slot_ = 0;
  uint64_t mask_ = 0;
  std::vector<Visit> visits_;
  Snapshot snapshot_;
};

}  // namespace truestack
