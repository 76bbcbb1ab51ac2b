#include "formats/transform/merge_rows.h"

#include "model/books.h"

namespace truestack {

template <typename Id, typename Row>
Id RowMerger::continue_or_add(Latest<Id>& latest, Table<Id, Row>& table, const Row& row) const {
  if (latest.id == Id::None || latest.to_ns > from_ns_) latest.id = table.add(row);
  latest.to_ns = to_ns_;
  return latest.id;
}

ProcessId RowMerger::add(const Process& process) {
  if (process.pid == 0) return merged_.processes.add(process);
  return continue_or_add(processes_[{process.key(), process.command, process.python_version}],
                         merged_.processes, process);
}

ThreadId RowMerger::add(const Thread& thread) {
  if (is_from_books(merged_.stacks, thread))
    return continue_or_add(marker_rows_[{thread.process, thread.name}], merged_.threads, thread);
  if (thread.tid == 0 || merged_.processes[thread.process].pid == 0)
    return merged_.threads.add(thread);
  const ThreadId id =
      continue_or_add(threads_[{thread.process, thread.tid}], merged_.threads, thread);
  if (thread.name != StringId::None) merged_.threads[id].name = thread.name;
  return id;
}

MergedIds RowMerger::add(const InputRows& rows, uint64_t pid_space, int64_t from_ns,
                         int64_t to_ns) {
  from_ns_ = from_ns;
  to_ns_ = to_ns;
  MergedIds ids;
  for (uint32_t i = 1; i < rows.processes.size(); ++i) {
    Process process = rows.processes[ProcessId{i}];
    if (process.pid_space == 0) process.pid_space = pid_space;
    ids.processes.push_back(add(process));
  }
  // Equal thread ids in two inputs are different threads, even if neither names its process.
  const ProcessId unnamed = merged_.processes.add({});
  for (uint32_t i = 1; i < rows.threads.size(); ++i) {
    Thread thread = rows.threads[ThreadId{i}];
    thread.process =
        thread.process == ProcessId::None ? unnamed : ids.processes[index_of(thread.process)];
    ids.threads.push_back(add(thread));
  }
  for (uint32_t i = 1; i < rows.tasks.size(); ++i) {
    const Task& task = rows.tasks[TaskId{i}];
    TaskId& id = tasks_[{task.name, task.address}];
    if (id == TaskId::None) id = merged_.tasks.add(task);
    ids.tasks.push_back(id);
  }
  return ids;
}

}  // namespace truestack
