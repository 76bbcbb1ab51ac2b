#pragma once

#include <optional>
#include <vector>

#include "record/describe.h"
#include "target/native_stops.h"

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
    bool was_stopped = false;
    std::optional<BlockedCall> call;
  };

  struct Circumstances {
    bool may_stop = false;      // false if a stop could harm the target
    bool is_displaced = false;  // by us, from the CPU that it would be running on
    bool is_steady = false;     // see Wakefulness
  };

  Observer(Session& session, PythonProcess& python, LoopFinder& loops, NativeProcess* native,
           pid_t pid)
      : session_(session), python_(python), loops_(loops), native_(native), pid_(pid) {}

  // `activity` has just been polled.
  Result observe(ThreadActivity& activity, std::span<Binding> bindings,
                 Circumstances circumstances);

 private:
  void read(ThreadActivity& activity, Circumstances circumstances, Result& result);
  bool has_blocked_meanwhile(ThreadActivity& activity, Result& result) const;
  bool read_resting(ThreadActivity& activity, Result& result);
  bool read_by_pausing(pid_t tid, bool may_stop);
  Tracer::Outcome read_stopped(pid_t tid, bool is_displaced);
  void stop_for_registers(pid_t tid, Circumstances circumstances);
  void capture(const Registers& registers);
  bool read_without_gil();
  bool holds_any_gil();
  void read_still(std::vector<ThreadStack>& stacks);
  void finish_still();
  void peek();

  Session& session_;
  PythonProcess& python_;
  LoopFinder& loops_;
  NativeProcess* native_;  // null unless native frames are recorded
  pid_t pid_;
  std::span<Binding> bindings_;
  std::vector<ThreadStack> stacks_;  // one for each binding
  std::vector<ThreadStack> second_look_;
  bool has_stopped_ = false;
  bool needs_registers_ = false;  // the stacks are exact, though the thread is not blocked
  std::optional<BlockedCall> interrupted_call_;
  NativeStops native_stops_;
  Capture capture_;
  std::string stack_copy_;
};

}  // namespace truestack
