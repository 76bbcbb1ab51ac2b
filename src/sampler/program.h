#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/clock.h"
#include "sampler/observer.h"
#include "sampler/task_sampler.h"

namespace truestack {

// What a process runs from one exec to the next: its memory and, once found, its Python.
class Program {
 public:
  Program(Session& session, pid_t pid, int64_t now);

  // True once the process has called exec. `tid` is any live thread.
  bool is_replaced(pid_t tid);

  // Looks for Python, ever more rarely. False if it is too early to look again.
  bool search(pid_t tid, int64_t now, bool thorough);

  pid_t pid() const { return pid_; }
  PythonProcess* python() { return python_.get(); }
  Observer& observer() { return *observer_; }
  LoopFinder& loops() { return *loops_; }
  TaskSampler* tasks() { return tasks_.get(); }  // null unless tasks are recorded

  // Adds the process to the profile on first use.
  ProcessId id();
  void record_memory(int64_t time_ns);

 private:
  bool read_identity(pid_t tid);

  Session& session_;
  pid_t pid_;
  int64_t start_ns_;
  ProcessMemory memory_;
  // The kernel gives each exec sixteen random bytes, which a fork inherits.
  Range identity_at_;
  std::string identity_;
  Backoff searching_{0.125, 100 * kMillisecond};
  bool has_given_up_ = false;
  std::unique_ptr<PythonProcess> python_;
  std::unique_ptr<TaskSampler> tasks_;
  std::optional<LoopFinder> loops_;
  std::optional<Observer> observer_;
  ProcessId id_{};
  ProcFile statm_;
  uint64_t resident_bytes_ = 0;
};

}  // namespace truestack
