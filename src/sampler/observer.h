#pragma once

#include <optional>
#include <vector>

#include "sampler/describe.h"

namespace truestack {

// The pause and peek engines: how the stack of one thread is read at one tick.
class Observer {
 public:
  struct Result {
    std::optional<Observation> observation;  // nothing if the thread runs no Python code
    bool is_lost = false;
    bool stands = false;             // true for as long as the thread stays off the CPUs
    bool has_stale_state = false;    // the list of thread states must be read again
    bool has_run_meanwhile = false;  // and so was polled again
    std::optional<BlockedCall> call;
  };

  Observer(Session& session, PythonProcess& python, LoopFinder& loops, pid_t pid)
      : session_(session), python_(python), loops_(loops), pid_(pid) {}

  // `activity` has just been polled. `may_stop` is false if a stop could harm the target.
  Result observe(ThreadActivity& activity, std::span<Binding> bindings, bool may_stop);

 private:
  bool read_resting(ThreadActivity& activity, Result& result);
  bool read_by_pausing(pid_t tid, bool may_stop);
  bool read_without_gil();
  bool holds_any_gil();
  void read_still(std::vector<ThreadStack>& stacks);
  void finish_still();
  void peek();

  Session& session_;
  PythonProcess& python_;
  LoopFinder& loops_;
  pid_t pid_;
  std::span<Binding> bindings_;
  std::vector<ThreadStack> stacks_;  // one for each binding
  std::vector<ThreadStack> second_look_;
};

}  // namespace truestack
