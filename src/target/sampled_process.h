#pragma once

#include <optional>
#include <vector>

#include "engines/ticks/stop_policy.h"
#include "target/program.h"
#include "target/thread_set.h"

namespace truestack {

// One process of the recorded tree, Python or not.
class SampledProcess {
 public:
  SampledProcess(Session& session, pid_t pid, int64_t now, bool is_root);

  // Finds out what has run and what is new, and appends the pids of its children to `children`.
  // `next_tick` is the first tick that has not been sampled.
  void look(int64_t now, uint64_t next_tick, std::vector<pid_t>& children);

  // Follows a look.
  void sample(int64_t now, const Tick& tick);

  // Writes what stands, up to `next_tick`.
  void flush(uint64_t next_tick, bool is_last);
  void renew(ProfileCopier& keep);

  bool has_exited() const { return threads_->live_tid() == 0; }
  bool is_reaped() const { return threads_->is_reaped(); }
  bool is_python() { return program_->python() != nullptr; }

 private:
  void keep_up(int64_t now, uint64_t next_tick, std::vector<pid_t>& children);
  void start_program(int64_t now);
  void bind_threads(int64_t now);
  void wake_active_threads(int64_t now);
  SampledThread* find_thread(pid_t namespace_tid);
  void sample_thread(SampledThread& thread, int64_t now, const Tick& tick);
  TaskSampler::ThreadFinder thread_finder();
  void finish_tasks();

  Session& session_;
  pid_t pid_;
  bool is_root_;
  std::optional<Program> program_;
  std::optional<ThreadSet> threads_;
  std::map<pid_t, pid_t> tid_by_namespace_tid_;
  StopPolicy stop_policy_;

  bool needs_upkeep_ = true;
  bool needs_binding_ = true;
  int64_t next_upkeep_ns_ = 0;
  Backoff rebinding_{0.125, 100 * kMillisecond};
  Backoff listing_children_{0.125, 100 * kMillisecond};
};

}  // namespace truestack
