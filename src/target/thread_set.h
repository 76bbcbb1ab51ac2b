#pragma once

// The OS threads of one process, and which of them have run.
//
// Cost follows the threads that run. Those that were active lately are asked at every look. For the
// rest, one read of the process's CPU clock stands in: they are asked only when it shows time that
// the active ones don't explain.

#include <map>
#include <vector>

#include "engines/ticks/displacement.h"
#include "record/thread_row.h"
#include "target/observer.h"
#include "target/process_clock.h"

namespace truestack {

struct SampledThread {
  SampledThread(Session& session, pid_t pid, pid_t tid)
      : activity(pid, tid), timeline(session), displacement(session.options.period_ns) {}

  ThreadRow::Subject subject() const { return {activity.tid(), bindings, activity.name()}; }

  ThreadActivity activity;
  Timeline timeline;
  std::vector<Binding> bindings;

  bool is_watched = false;
  int64_t last_active_ns = 0;
  bool needs_sample = true;  // it has run since its last one
  bool needs_child_search = true;
  int64_t counted_cpu_ns = 0;
  int64_t unseen_cpu_ns = 0;  // used while it was not watched

  bool has_children = false;
  Wakefulness wakefulness;
  Displacement displacement;
  ThreadRow row;
};

class ThreadSet {
 public:
  ThreadSet(Session& session, pid_t pid);

  // Polls. True if any thread has run.
  bool look(int64_t now);

  // Adds new threads. True if there were any.
  bool discover(int64_t now);

  // Polls a thread that is known to be active, if it is not watched yet.
  void wake(SampledThread& thread, int64_t now);

  // For a thread whose poll, made here or elsewhere, said that it has run.
  void note_activity(SampledThread& thread, int64_t now);

  // Stops watching idle threads, and forgets those that have exited and been sampled since.
  void tidy(int64_t now);

  const std::vector<SampledThread*>& watched() const { return watched_; }
  std::map<pid_t, SampledThread>& all() { return threads_; }
  bool contains(pid_t tid) const { return threads_.contains(tid); }
  bool has_unwatched() const { return watched_.size() < threads_.size(); }

  // Any thread that is alive; 0 if none is.
  pid_t live_tid() const;
  bool is_reaped() const;

 private:
  bool poll(SampledThread& thread, int64_t now);
  void watch(SampledThread& thread);
  bool search_unwatched(int64_t cpu_ns, int64_t now);

  Session& session_;
  pid_t pid_;
  Descriptor task_folder_;
  ProcessClock cpu_clock_;
  std::map<pid_t, SampledThread> threads_;
  std::vector<SampledThread*> watched_;
  int64_t explained_cpu_ns_ = 0;
  int64_t next_tidy_ns_ = 0;
  bool has_exits_ = false;
};

}  // namespace truestack
