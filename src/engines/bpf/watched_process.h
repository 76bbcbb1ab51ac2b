#pragma once

#include "engines/bpf/cpu_account.h"
#include "engines/bpf/kernel_sampler.h"
#include "engines/bpf/thread_history.h"
#include "engines/decoder.h"
#include "target/process.h"

namespace truestack {

// A process as the kernel reports it.
//
// The kernel says nothing of a thread that was asleep from the start, or that has exited. Those are
// found in /proc, and a sleeper is read from here: its stack can't have changed.
class WatchedProcess final : public TargetProcess {
 public:
  WatchedProcess(Target& target, KernelSampler& kernel, pid_t pid);

  // An event's identity is 0 during an exec or exit.
  bool may_run(uint64_t identity);
  void note_identity(uint64_t identity) {
    if (identity != 0) identity_ = identity;
  }

  // Whether it has called exec, twice running, and the kernel has said nothing of it.
  bool has_replaced_program_unheard();

  // Looks for Python, ever more rarely. True when it has just been found.
  bool search(int64_t now);
  bool may_be_starting_python(int64_t now) const;

  void add_event(const ts_event& event, Decoder& decoder, const std::optional<Capture>& capture);
  void add_late_event(const ts_event& event, int64_t end_ns);

  // Follows a drain of the ring that began at `now`. Reads sleepers until `deadline`.
  void keep_up(int64_t now, int64_t deadline);

  // It has exited, and its last events have come.
  bool is_over() const;

  void read_tasks_ahead();

  // Counts CPU time that no timer interrupted as lost. Returns those ticks if new threads
  // are the likely cause.
  uint64_t account_for_short_threads(int64_t now);

  // Counts what has stood until `until`.
  void flush(int64_t until, bool is_last);

 private:
  struct Thread final : TargetThread {
    Thread(pid_t pid, pid_t tid, const ts_control& control)
        : TargetThread(pid, tid), history(sink, control) {}

    ThreadHistory history;
    uint64_t sequence = 0;  // of its last event
    int64_t last_event_ns = 0;
    bool is_settled = false;  // all that can be known of it is, until its next event
  };

  static Thread& own(TargetThread& thread) { return static_cast<Thread&>(thread); }
  std::unique_ptr<TargetThread> make_thread(pid_t tid) override;
  void follow_threads(int64_t now, bool may_wait);
  void refresh_states();
  void read_sleeper(Thread& sleeper, int64_t now);

  KernelSampler& kernel_;
  CpuAccount account_;
  uint64_t identity_ = 0;
  bool seems_replaced_ = false;
  bool is_searching_ = true;
  int64_t last_birth_ns_ = 0;
  bool is_hastened_ = false;
};

}  // namespace truestack
