#pragma once

#include <vector>

#include "engines/ticks/thread_poller.h"

namespace truestack {

struct TickOptions {
  int64_t period_ns = 0;
  bool pauses = false;  // and then has no budget
  bool reads_tasks = false;
};

// A process whose threads are read from outside at each tick, if they have run.
class PolledProcess : public TargetProcess {
 public:
  PolledProcess(Target& target, pid_t pid, int64_t now, const TickOptions& options);

  // Call it first: a constructor can't make the threads of a derived class.
  void find_threads(int64_t now) { poller_.discover(now); }

  // Finds out what has run and what is new, and appends the pids of its children to `children`.
  // False once the process has called exec.
  bool look(int64_t now, std::vector<pid_t>& children);

  // Follows a look.
  void sample(int64_t now, const Tick& tick);

  // Follows any sample of the same tick.
  void advance_tasks(uint64_t tick);

  // Counts what stands before `next_tick`.
  void count_standing(uint64_t next_tick);

  // The same, when the program or the recording has ended.
  virtual void finish(uint64_t next_tick);

 protected:
  int64_t period_ns() const { return period_ns_; }

  // For a thread that is known to have been running from `time_ns`.
  void end_standing(PolledThread& thread, int64_t time_ns);

 private:
  virtual bool is_replaced(int64_t /*now*/) { return has_called_exec(); }
  virtual bool may_read() const { return true; }

  // If so, it is read only while it is off the CPUs. Otherwise `note_peek` hears of the rest.
  virtual bool samples_itself(PolledThread& /*thread*/) { return false; }
  virtual void note_peek(PolledThread& /*thread*/, uint64_t /*ticks*/) {}

  std::unique_ptr<TargetThread> make_thread(pid_t tid) override {
    return std::make_unique<PolledThread>(pid(), tid, period_ns_);
  }

  bool keep_up(int64_t now, std::vector<pid_t>& children);
  void find_children(int64_t now, std::vector<pid_t>& children);
  void bind_threads(int64_t now);
  void count_standing(PolledThread& thread, uint64_t end) const;
  void sample_thread(PolledThread& thread, int64_t now, const Tick& tick);
  uint64_t close_standing(PolledThread& thread, const Tick& tick) const;
  const ThreadReader::Result& read(PolledThread& thread, int64_t now);
  void try_visit(PolledThread& thread, int64_t now);
  void count_frameless(PolledThread& thread, const Tick& tick) const;
  void count_absence(PolledThread& thread, const Tick& tick, bool is_first) const;
  int64_t start_of(const Tick& tick) const;

  int64_t period_ns_;
  ThreadReader::Request request_;
  ThreadPoller poller_;

  uint64_t next_tick_ = 0;
  bool needs_upkeep_ = true;
  int64_t next_upkeep_ns_ = 0;
  Backoff rebinding_{0.125, 100 * kMillisecond};
  Backoff listing_children_{0.125, 100 * kMillisecond};
};

}  // namespace truestack
