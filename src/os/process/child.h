#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/process/proc.h"
#include "os/process/signal_witness.h"
#include "os/self/signals.h"

namespace truestack {

// A launched command. It gets our descriptors, process group, limits and signal settings as we got
// them, and we stand in for it: signals sent to us reach it, and we stop when job control stops it.
class Child {
 public:
  // Under sudo it runs as sudo's caller, unless it `keeps_root`. Throws Error if it can't be
  // started.
  Child(const std::vector<std::string>& command, bool keeps_root);

  // The command, or an orphan.
  struct Reaped {
    pid_t pid = 0;
    int64_t own_ns = 0;    // of CPU time
    int64_t total_ns = 0;  // with the children that it has reaped
  };
  void report_reaped(std::function<void(const Reaped&)> on_reaped) {
    on_reaped_ = std::move(on_reaped);
  }

  pid_t pid() const { return pid_; }

  // Descendants whose parent has exited. They become our children, so that they can be found.
  std::vector<pid_t> orphans() const;

  void pass_on(ReceivedSignal signal);

  // Collects exits and follows job control. True once the command has ended.
  bool poll();

  // The command's exit status, or 128+N after signal N.
  int wait();

  // 0 unless a signal has killed it.
  int fatal_signal() const { return fatal_signal_; }

  // Whether it was started so, as by nohup.
  bool ignores_hangup() const { return ignores_hangup_; }

 private:
  static void follow_stop(int signal);
  void take_misreported_stop();
  void reap(pid_t pid) const;
  void reap_orphans() const;

  pid_t pid_ = 0;
  std::optional<SignalWitness> witness_;
  mutable ProcFile children_;
  std::function<void(const Reaped&)> on_reaped_;
  std::optional<int> status_;
  int fatal_signal_ = 0;
  bool ignores_hangup_ = is_ignored(SIGHUP);
};

}  // namespace truestack
