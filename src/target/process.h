#pragma once

#include <map>

#include "os/self/clock.h"
#include "target/thread_reader.h"

namespace truestack {

// One program in one process, Python or not: its threads as they come and go, and which of
// Python's thread states each has. It does nothing by itself. An engine derives from it, and
// decides when each thing is worth a look. After an exec, it is replaced by a new one.
class TargetProcess {
 public:
  using Threads = std::map<pid_t, std::unique_ptr<TargetThread>>;

  TargetProcess(Target& target, pid_t pid, int64_t now);
  TargetProcess(const TargetProcess&) = delete;
  TargetProcess& operator=(const TargetProcess&) = delete;
  virtual ~TargetProcess() = default;

  pid_t pid() const { return pid_; }
  Program& program() { return program_; }
  PythonProcess* python() { return program_.python(); }
  ProcessSink& sink() { return *sink_; }
  TaskPacer* tasks() { return sink_->tasks(); }

  // Looks once. Throws Error for a version that we can't read.
  bool find_python(Program::Search search);

  // Looks ever more rarely, and tells the Target of obstacles. False if it is too early to look.
  bool search_for_python(int64_t now);

  void inherit(const Program::Heritage& heritage, pid_t parent_pid);
  bool has_called_exec();

  const Threads& threads() const { return threads_; }
  TargetThread* find_thread(pid_t namespace_tid);

  // Adds it if it is new.
  TargetThread& thread(pid_t tid);

  // Adds new threads and marks those that are gone, if there may be any: true if it looked. One
  // that `may_wait` keeps listing to a small share of the time.
  bool list_threads(int64_t now, bool may_wait = false);
  int64_t listed_ns() const { return listed_ns_; }  // all that are not marked were alive then

  // For when a thread has been seen to exit: another may have taken its place in the count.
  void doubt_listing() { is_listing_stale_ = true; }

  // The main thread is kept, because it stays in /proc until the whole process has been reaped.
  bool forget_thread(pid_t tid);

  // Any thread that is alive, or else the pid.
  pid_t live_tid() const;
  bool has_exited() const;
  bool is_reaped() const { return has_exited() && count_threads(task_folder_) == 0; }

  // The rest needs Python.

  bool may_have_new_states() { return are_states_stale_ || python()->threads().may_have_grown(); }
  void doubt_states() { are_states_stale_ = true; }

  // Gives each thread its states. Returns the threads whose states have changed.
  std::vector<TargetThread*> bind_states();

  ThreadReader& reader() { return *reader_; }

 protected:
  virtual std::unique_ptr<TargetThread> make_thread(pid_t tid) {
    return std::make_unique<TargetThread>(pid_, tid);
  }

  Target& target() { return target_; }
  int64_t start_ns() const { return start_ns_; }

 private:
  bool needs_listing() const;
  void start_python();

  Target& target_;
  pid_t pid_;
  int64_t start_ns_;
  Program program_;
  std::optional<ThreadReader> reader_;
  std::unique_ptr<ProcessSink> sink_;

  Backoff searching_{0.125, 100 * kMillisecond};
  bool has_given_up_ = false;

  Descriptor task_folder_;
  Threads threads_;
  std::map<pid_t, pid_t> tid_by_namespace_tid_;
  bool is_listing_stale_ = true;
  bool are_states_stale_ = true;
  int64_t listed_ns_ = 0;
  int64_t next_listing_ns_ = 0;
};

}  // namespace truestack
