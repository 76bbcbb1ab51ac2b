#pragma once

#include "engines/bpf/kernel_sampler.h"
#include "engines/bpf/thread_history.h"
#include "engines/decoder.h"
#include "target/process.h"

namespace truestack {

// A process as the kernel reports it.
//
// The kernel says nothing of a thread that was asleep from the start, or that left unwalked, until
// it wakes. Those are found in /proc, and read from here: a sleeper's stack can't have changed.
class WatchedProcess final : public TargetProcess {
 public:
  WatchedProcess(Target& target, KernelSampler& kernel, const ts_process& facts);
  WatchedProcess(const WatchedProcess&) = delete;
  WatchedProcess& operator=(const WatchedProcess&) = delete;
  ~WatchedProcess() override;

  const ts_process& facts() const { return facts_; }

  // Looks for Python, ever more rarely. True when it has just been found.
  bool search(int64_t now);
  bool may_be_starting_python(int64_t now) const;
  bool has_new_threads(int64_t now) const;

  // `reading` is there if the thread was walked. Nothing is counted from `end_ns` on.
  void add_report(const ts_report& report, const std::optional<Reading>& reading, int64_t end_ns);

  // Follows a drain of the ring that began at `now`. Reads sleepers until `deadline`; without one,
  // it is for the end of the recording, and puts nothing off.
  void keep_up(int64_t now, std::optional<int64_t> deadline);

  // It has exited, and its last events have come.
  bool is_over() const;

  void read_tasks_ahead();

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
  bool runs_another_program() const;
  static void add_absence(Thread& heard, const ts_report& report,
                          const std::optional<Reading>& reading, uint64_t end_ns);
  void add_tick(Thread& heard, const ts_report& report, std::optional<Reading> reading);
  void note_exit(Thread& gone);
  void follow_threads(int64_t now, bool may_wait);
  void refresh_states();
  std::optional<uint64_t> absent_since(const Thread& sleeper, int64_t now, bool is_last) const;
  void read_sleeper(Thread& sleeper, uint64_t left_ns, int64_t now);

  KernelSampler& kernel_;
  ts_process facts_;
  bool is_searching_ = true;
  bool has_main_exited_ = false;
  int64_t last_birth_ns_ = 0;
  int64_t listing_due_ns_ = 0;
  uint64_t unwalked_cpu_ns_ = 0;  // before the kernel knew of its Python
};

}  // namespace truestack
