#pragma once

#include <map>

#include "engines/bpf/cpu_account.h"
#include "engines/bpf/decoder.h"
#include "engines/bpf/kernel_sampler.h"
#include "engines/bpf/thread_history.h"
#include "record/thread_row.h"

namespace truestack {

// One program in one process of the recorded tree, Python or not, as the kernel reports it.
//
// The kernel says nothing of a thread that was asleep from the start, or that has exited. Those are
// found in /proc, and a sleeper is read from here: its stack can't have changed.
class WatchedProcess {
 public:
  WatchedProcess(Session& session, KernelSampler& kernel, pid_t pid, bool thorough);

  Program& program() { return program_; }
  // An event's identity is 0 during an exec or exit.
  bool may_run(uint64_t identity) const;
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
  bool has_exited() const { return has_exited_; }

  void read_tasks_ahead();
  void advance_tasks(const Tick& tick);

  // Counts CPU time that no timer interrupted as lost. Returns those ticks if new threads
  // are the likely cause.
  uint64_t account_for_short_threads(int64_t now);

  // Writes what has stood until `until`.
  void flush(int64_t until, bool is_last);
  void renew(ProfileCopier& keep);

 private:
  struct Thread {
    Thread(Session& session, const ts_control& control) : history(session, control) {}

    ThreadRow::Subject subject(pid_t tid) const { return {tid, bindings, system_name}; }

    ThreadHistory history;
    ThreadRow row;
    std::string system_name;
    std::vector<Binding> bindings;  // at its last sample
    pid_t namespace_tid = 0;
    uint64_t sequence = 0;  // of its last event
    int64_t last_event_ns = 0;
    std::optional<int64_t> last_seen_ns;  // set once it is gone; its last events may be under way
    bool is_settled = false;              // all that can be known of it is, until its next event
  };

  Thread& thread_of(pid_t tid);
  pid_t live_tid() const;
  TaskSampler::ThreadFinder thread_finder();
  void use_row(pid_t tid, Thread& thread, int64_t now);
  void compare_with_listing(const std::vector<pid_t>& tids);
  void list_threads(int64_t now, bool may_wait);
  void refresh_states();
  void read_sleeper(pid_t tid, Thread& thread, int64_t now);

  Session& session_;
  KernelSampler& kernel_;
  pid_t pid_;
  bool is_thorough_;
  Program program_;
  Descriptor task_folder_;
  ThreadActivity main_thread_;
  CpuAccount account_;
  std::map<pid_t, Thread> threads_;

  int64_t start_ns_;
  uint64_t identity_ = 0;
  bool seems_replaced_ = false;
  bool is_searching_ = true;
  bool has_exited_ = false;
  bool has_main_exited_ = false;
  bool has_new_threads_ = true;
  bool has_new_states_ = true;
  int64_t listed_ns_ = 0;  // every known thread was alive then
  int64_t next_listing_ns_ = 0;
  int64_t last_birth_ns_ = 0;
  bool is_hastened_ = false;
};

}  // namespace truestack
