#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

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

 private:
  static void follow_stop(int signal);
  void reap_orphans() const;

  pid_t pid_ = 0;
  std::optional<SignalWitness> witness_;
  std::optional<int> status_;
  int fatal_signal_ = 0;
};

}  // namespace truestack
