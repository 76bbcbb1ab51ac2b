#pragma once

#include <vector>

#include "engines/ticks/thread_poller.h"

namespace truestack {

// A process whose threads are read from outside at each tick, if they have run.
class PolledProcess final : public TargetProcess {
 public:
  PolledProcess(Target& target, pid_t pid, int64_t now, int64_t period_ns, bool pauses);

  // Finds out what has run and what is new, and appends the pids of its children to `children`.
  // False once the process has called exec.
  bool look(int64_t now, std::vector<pid_t>& children);

  // Follows a look.
  void sample(int64_t now, const Tick& tick);

  // Counts what stands before `next_tick`.
  void count_standing(uint64_t next_tick, bool is_last);

 private:
  std::unique_ptr<TargetThread> make_thread(pid_t tid) override {
    return std::make_unique<PolledThread>(pid(), tid, period_ns_);
  }

  bool keep_up(int64_t now, std::vector<pid_t>& children);
  void find_children(int64_t now, std::vector<pid_t>& children);
  void bind_threads(int64_t now);
  void count_standing(PolledThread& thread, uint64_t end) const;
  void sample_thread(PolledThread& thread, int64_t now, const Tick& tick);

  int64_t period_ns_;
  ThreadReader::Request request_;
  ThreadPoller poller_;

  bool needs_upkeep_ = true;
  int64_t next_upkeep_ns_ = 0;
  Backoff rebinding_{0.125, 100 * kMillisecond};
  Backoff listing_children_{0.125, 100 * kMillisecond};
};

}  // namespace truestack
