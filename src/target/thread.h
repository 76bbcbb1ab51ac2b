#pragma once

#include "target/reading_sink.h"

namespace truestack {

// One OS thread of a TargetProcess. An engine derives from it for what else it keeps of a thread.
struct TargetThread {
  TargetThread(pid_t pid, pid_t tid) : activity(pid, tid) {}
  virtual ~TargetThread() = default;

  pid_t tid() const { return activity.tid(); }
  bool is_gone() const { return is_unlisted || activity.state() == RunState::Gone; }

  ThreadActivity activity;  // polled by whoever reads the thread
  pid_t namespace_tid = 0;  // as the thread sees it; 0 until its states have been looked for
  std::vector<Binding> bindings;

  // A listing can skip a thread while others exit, so it takes two to be sure that one is gone.
  std::optional<int64_t> last_seen_ns;  // set by the first
  bool is_unlisted = false;             // set by the second

  std::unique_ptr<ThreadSink> sink;
};

}  // namespace truestack
