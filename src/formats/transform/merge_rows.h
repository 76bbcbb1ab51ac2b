#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "model/profile.h"

namespace truestack {

// The processes, threads and tasks of one input. Their strings are those of the merged profile.
struct InputRows {
  Table<ProcessId, Process> processes;
  Table<ThreadId, Thread> threads;
  Table<TaskId, Task> tasks;
};

// The ids that those have in the merged profile.
struct MergedIds {
  std::vector<ProcessId> processes{ProcessId::None};
  std::vector<ThreadId> threads{ThreadId::None};
  std::vector<TaskId> tasks{TaskId::None};

  ProcessId operator()(ProcessId id) const { return processes[index_of(id)]; }
  ThreadId operator()(ThreadId id) const { return threads[index_of(id)]; }
  TaskId operator()(TaskId id) const { return tasks[index_of(id)]; }
};

// Gives a process, thread or coroutine one row, however many inputs have it. Only inputs that
// overlap keep rows of their own, because the samples of a row must be in order.
class RowMerger {
 public:
  explicit RowMerger(Profile& merged) : merged_(merged) {}

  // For each input, in the order of `from_ns`. `pid_space` is for the processes that state none.
  MergedIds add(const InputRows& rows, uint64_t pid_space, int64_t from_ns, int64_t to_ns);

 private:
  template <typename Id>
  struct Latest {
    Id id{};
    int64_t to_ns = 0;
  };

  template <typename Id, typename Row>
  Id continue_or_add(Latest<Id>& latest, Table<Id, Row>& table, const Row& row) const;
  ProcessId add(const Process& process);
  ThreadId add(const Thread& thread);

  Profile& merged_;
  int64_t from_ns_ = 0;
  int64_t to_ns_ = 0;
  std::map<std::tuple<Process::Key, StringId, StringId>, Latest<ProcessId>> processes_;
  std::map<std::pair<ProcessId, uint64_t>, Latest<ThreadId>> threads_;
  std::map<std::pair<ProcessId, StringId>, Latest<ThreadId>> marker_rows_;
  std::map<std::pair<StringId, uint64_t>, TaskId> tasks_;
};

}  // namespace truestack
