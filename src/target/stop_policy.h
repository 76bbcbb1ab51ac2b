#pragma once

#include <set>

#include "os/process/thread_activity.h"

namespace truestack {

// Decides which threads of a process may be stopped, from the calls that they are seen blocked in.
// The tracer mends most of what a stop does to a system call; this avoids the rest.
class StopPolicy {
 public:
  explicit StopPolicy(pid_t pid) : pid_(pid) {}

  // `is_retried` says that CPython made the call, and repeats it for the time that is left.
  void note_call(const ThreadActivity& thread, const BlockedCall& call, bool is_retried);

  void forget(pid_t tid) {
    unstoppable_.erase(tid);
    fragile_.erase(tid);
  }

  bool may_stop(pid_t tid, bool has_children) const;

 private:
  pid_t pid_;
  std::set<pid_t> unstoppable_;
  std::set<pid_t> fragile_;  // make calls that fail if they are woken
};

}  // namespace truestack
