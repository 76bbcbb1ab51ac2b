#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/self/clock.h"
#include "record/task_sampler.h"
#include "target/observer.h"

namespace truestack {

// What a process runs from one exec to the next: its memory and, once found, its Python.
class Program {
 public:
  Program(Session& session, pid_t pid, int64_t now);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // True once the process has called exec. `tid` is any live thread.
  bool is_replaced(pid_t tid);

  // Looks for Python, ever more rarely. False if it is too early to look again.
  bool search(pid_t tid, int64_t now, bool thorough);

  // What a fork has in common with its parent, and may not live long enough to be asked for.
  struct Heritage {
    Runtime runtime;
    Range identity_at;
    std::string identity;
    std::string command;
    std::shared_ptr<const NativeProcess> native;  // only to be copied: its memory may be gone
  };
  Heritage heritage() const;
  void inherit(const Heritage& heritage, pid_t parent_pid);

  // Differs between execs. 0 until the first search.
  uint64_t identity() const { return View(identity_.data(), identity_.size()).get<uint64_t>(0); }

  void read_through(pid_t tid);
  Memory& memory() { return memory_; }
  pid_t pid() const { return pid_; }
  PythonProcess* python() { return python_.get(); }
  Observer& observer() { return *observer_; }
  NativeProcess* native() { return native_.get(); }  // null unless native frames are recorded
  LoopFinder& loops() { return *loops_; }
  TaskSampler* tasks() { return tasks_.get(); }  // null unless tasks are recorded

  // Adds the process to the profile on first use.
  ProcessId id();

  // Call it after each reading. A sample of a waiting thread reaches the sink only when the wait
  // ends, and the process or its files may be gone by then.
  void ask_for_new_source();

  // Memory is read only after the process has run, and not too often. `time_ns` is from the start.
  void note_running() { has_run_ = true; }
  void record_memory(int64_t now, int64_t time_ns);

  void renew(ProfileCopier& keep);

 private:
  bool read_identity(pid_t tid);
  void start_python(Runtime runtime, const NativeProcess* parent = nullptr);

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
  std::shared_ptr<NativeProcess> native_;
  std::optional<LoopFinder> loops_;
  std::optional<Observer> observer_;
  ProcessId id_{};
  std::string inherited_command_;
  pid_t parent_pid_ = 0;
  ProcFile statm_;
  uint64_t resident_bytes_ = 0;
  bool has_run_ = true;  // since the last reading
  int64_t next_memory_ns_ = 0;
};

}  // namespace truestack
