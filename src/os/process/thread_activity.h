#pragma once

#include <functional>
#include <string>

#include "os/process/proc.h"
#include "os/process/system_calls.h"

namespace truestack {

enum class RunState : uint8_t { Running, Runnable, Sleeping, OnDisk, Stopped, Gone };

inline bool is_busy(RunState state) {
  return state == RunState::Running || state == RunState::Runnable;
}

// What the scheduler knows of one thread. The common question, "has it run since I last asked?",
// costs one small read of schedstat; the slower status file is read only when the answer is yes.
class ThreadActivity {
 public:
  ThreadActivity(pid_t pid, pid_t tid);

  // Looks again. True if the thread has run, or may have, since the last look.
  bool poll();

  // Whether it has stayed off the CPUs since the last poll. Never true without schedstat.
  bool has_stayed_off_cpu();

  // The same, but without schedstat it polls again, and goes by the count of its sleeps.
  bool has_rested();
  bool can_prove_rest() const { return has_counters() || counts_sleeps_; }  // not under gVisor

  bool was_polled() const { return was_polled_; }

  // False on kernels without schedstat, and for a thread that has never run.
  bool has_counters() const { return counters_.arrivals != 0; }

  RunState state() const { return state_; }
  int64_t cpu_time_ns() const { return static_cast<int64_t>(counters_.cpu_time_ns); }
  uint64_t arrivals() const { return counters_.arrivals; }
  uint64_t sleeps() const { return sleeps_; }
  pid_t tid() const { return tid_; }
  pid_t namespace_tid() const { return namespace_tid_; }  // as the thread itself sees it
  const std::string& name() const { return name_; }

  std::optional<BlockedCall> blocked_call();

  // Where blocked_call() last found it, in a call or not. Null if it was not blocked.
  Address blocked_sp() const { return blocked_sp_; }
  Address blocked_pc() const { return blocked_pc_; }

  int last_cpu();
  std::vector<pid_t> children();

  // Closes the files that only an active thread needs, or all.
  void rest();
  void close();

 private:
  struct Counters {
    uint64_t cpu_time_ns = 0;
    uint64_t arrivals = 0;  // on a CPU

    bool operator==(const Counters&) const = default;
  };

  Counters read_counters();
  void read_status();
  void read_coarse_cpu_time();

  pid_t tid_;
  pid_t namespace_tid_;
  ProcFile schedstat_;
  ProcFile status_;
  ProcFile stat_;
  ProcFile syscall_;
  ProcFile children_;
  Counters counters_;
  uint64_t sleeps_ = 0;
  int64_t missed_arrivals_ = 0;
  RunState state_ = RunState::Runnable;
  bool counts_sleeps_ = false;
  bool was_polled_ = false;
  Address blocked_sp_{};
  Address blocked_pc_{};
  std::string name_;
};

// From an open /proc/PID/task, at a fraction of the cost of listing it. 0 once it is gone.
size_t count_threads(const Descriptor& task_folder);

// The children of all threads of a process. Slow on kernels that don't list them.
std::vector<pid_t> list_children(pid_t pid);
bool kernel_lists_children();

// Whether threads have counters.
bool kernel_counts_arrivals();

// Visits a process and its descendants, each before its children and those in the order of their
// pids. It leaves out ourselves, and the children of one for which `visit` returns false.
// It also gets each one's parent, or 0 for the root.
void visit_family(pid_t root, const std::function<bool(pid_t, pid_t)>& visit);

}  // namespace truestack
