#pragma once

// Finds out which threads of a process have run.
//
// Cost follows the threads that run. Those that were active lately are asked at every look. For the
// rest, one read of the process's CPU clock stands in: they are asked only when it shows time that
// the active ones don't explain.

#include <vector>

#include "engines/ticks/absence_account.h"
#include "engines/ticks/displacement.h"
#include "engines/ticks/presence_account.h"
#include "engines/ticks/visits.h"
#include "os/process/process_clock.h"
#include "target/process.h"

namespace truestack {

struct PolledThread : TargetThread {
  PolledThread(pid_t pid, pid_t tid, int64_t period_ns)
      : TargetThread(pid, tid),
        displacement(period_ns),
        absences(period_ns),
        presences(period_ns) {}

  static PolledThread& of(TargetThread& thread) { return static_cast<PolledThread&>(thread); }

  uint64_t standing_ticks(uint64_t end) const {
    return standing && end > standing->index ? end - standing->index : 0;
  }

  uint64_t earn(const Tick& tick) {
    return presences.earn(tick.weight, activity.cpu_time_ns(), activity.arrivals());
  }

  // A sample that weighs several ticks begins before it was taken, but not before the last one.
  int64_t in_order(int64_t time_ns) {
    return latest_ns = std::max(latest_ns, time_ns / kMicrosecond * kMicrosecond);
  }

  bool is_watched = false;
  int64_t last_active_ns = 0;
  bool needs_sample = true;  // it has run since its last one
  bool needs_child_search = true;
  int64_t counted_cpu_ns = 0;
  int64_t unseen_cpu_ns = 0;  // used while it was not watched

  // Off the CPUs it can't change, so its reading stands from this tick on, at no cost per tick.
  std::optional<Tick> standing;
  Displacement displacement;
  AbsenceAccount absences;
  PresenceAccount presences;
  Visits visits;
  int64_t latest_ns = 0;  // of its samples
};

class ThreadPoller {
 public:
  // The process's threads must be PolledThreads.
  ThreadPoller(TargetProcess& process, int64_t period_ns)
      : process_(process), period_ns_(period_ns), cpu_clock_(process.pid()) {}

  // Polls. True if any thread has run.
  bool look(int64_t now);

  // Lists the threads, and watches the new ones.
  void discover(int64_t now);

  // Polls a thread that is known to be active, if it is not watched yet.
  void wake(PolledThread& thread, int64_t now);

  // For a thread whose poll, made here or elsewhere, said that it has run.
  void note_activity(PolledThread& thread, int64_t now);

  // Stops watching idle threads, and forgets those that have exited and been sampled since.
  void tidy(int64_t now);

  const std::vector<PolledThread*>& watched() const { return watched_; }
  bool has_unwatched() const { return watched_.size() < process_.threads().size(); }

 private:
  bool poll(PolledThread& thread, int64_t now);
  void watch(PolledThread& thread);
  bool search_unwatched(int64_t cpu_ns, int64_t now);

  TargetProcess& process_;
  int64_t period_ns_;
  ProcessClock cpu_clock_;
  std::vector<PolledThread*> watched_;
  int64_t explained_cpu_ns_ = 0;
  int64_t next_tidy_ns_ = 0;
  bool has_exits_ = false;
};

}  // namespace truestack
