#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "target/program.h"
#include "target/stop_policy.h"
#include "target/thread.h"

namespace truestack {

// Reads one thread from outside, in the most exact way that can't harm it. A thread that is off the
// CPUs or without the GIL can't change its stack. Any other is stopped, or read while it runs.
class ThreadReader {
 public:
  struct Request {
    bool pauses = false;        // if not, a running thread is only peeked at
    bool may_stop = false;      // as far as the StopPolicy allows
    bool is_displaced = false;  // by us, from the CPU that it would be running on

    // A thread that keeps waking gets two equal reads in place of a peek. Not for samples, where
    // trying again favours steady code.
    bool insists = false;

    // For what else must be read while the stacks keep still. The last call is the one that counts,
    // and after Method::Twice the one before it has read the same stacks.
    std::function<void(std::span<const ThreadStack>)> while_still;
  };

  enum class Method : uint8_t { Resting, Twice, Stopped, Peeked };

  struct Result {
    std::optional<Reading> reading;  // nothing if the thread is gone, or was too slow to stop
    Method method = Method::Peeked;
    bool is_lost = false;
    bool stands = false;             // true for as long as the thread stays off the CPUs
    bool has_stale_state = false;    // the list of thread states must be read again
    bool has_run_meanwhile = false;  // and so was polled again
  };

  ThreadReader(Target& target, Program& program, pid_t pid)
      : target_(target),
        python_(*program.python()),
        native_(program.native()),
        pid_(pid),
        policy_(pid) {}

  // The thread has just been polled. The result lasts until the next call.
  const Result& read(TargetThread& thread, const Request& request);

  // Tells the StopPolicy of a sleeper's call, as `read` does.
  void note_call(TargetThread& thread);
  void forget(pid_t tid) { policy_.forget(tid); }

 private:
  void read_once(ThreadActivity& activity);
  bool has_blocked_meanwhile(ThreadActivity& activity);
  bool read_resting(ThreadActivity& activity);
  bool read_waking(ThreadActivity& activity);
  void read_by_pausing(pid_t tid);
  Tracer::Outcome read_stopped(pid_t tid, bool is_displaced);
  void stop_for_registers(pid_t tid);
  void capture(const Registers& registers);
  bool read_without_gil();
  bool holds_any_gil();
  void read_still(std::vector<ThreadStack>& stacks);
  void finish_still();
  void peek();
  void poll_again(ThreadActivity& activity);

  Target& target_;
  PythonProcess& python_;
  NativeStacks* native_;  // null unless native frames are read
  pid_t pid_;
  StopPolicy policy_;
  NativeStops native_stops_;

  // Of the reading under way.
  const Request* request_ = nullptr;
  std::span<Binding> bindings_;
  bool may_stop_ = false;
  bool is_steady_ = false;
  Result result_;
  std::optional<BlockedCall> call_;
  std::vector<ThreadStack> stacks_;  // one for each binding
  std::vector<ThreadStack> second_look_;
  bool needs_registers_ = false;  // the stacks are exact, though the thread is not blocked
  std::optional<BlockedCall> interrupted_call_;
  Capture capture_;
};

}  // namespace truestack
