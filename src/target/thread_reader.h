#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "target/program.h"
#include "target/thread.h"

namespace truestack {

// Reads one thread from outside. A thread that is off the CPUs or without the GIL can't change its
// stack, and is read exactly. Any other is read while it runs or, if that is asked for, stopped.
class ThreadReader {
 public:
  struct Request {
    bool pauses = false;        // if not, a running thread is only peeked at
    bool is_displaced = false;  // by us, from the CPU that it would be running on
    bool only_at_rest = false;  // a thread that doesn't stay off the CPUs gives no reading

    // A thread without the GIL gets two equal reads in place of a peek. Not for samples, where
    // trying again favours steady code.
    bool insists = false;

    // For what else must be read while the stacks keep still. The last call is the one that counts,
    // and after Method::Twice the one before it has read the same stacks.
    std::function<void(std::span<const ThreadStack>)> while_still;
  };

  enum class Method : uint8_t { Resting, Twice, Stopped, Peeked };

  struct Result {
    // Nothing if the thread is gone, was too slow to stop, or was not at rest and had to be.
    std::optional<Reading> reading;
    Method method = Method::Peeked;
    bool is_lost = false;            // it was too slow to stop
    bool stands = false;             // true for as long as the thread stays off the CPUs
    bool has_stale_state = false;    // the list of thread states must be read again
    bool has_run_meanwhile = false;  // and so was polled again
  };

  ThreadReader(Target& target, Program& program, pid_t pid)
      : target_(target), python_(*program.python()), native_(program.native()), pid_(pid) {}

  // The thread has just been polled. The result lasts until the next call.
  const Result& read(TargetThread& thread, const Request& request);

 private:
  void read_once(ThreadActivity& activity);
  bool has_blocked_meanwhile(ThreadActivity& activity);
  bool read_resting(ThreadActivity& activity);
  bool read_without_gil(ThreadActivity& activity);
  Tracer::Outcome read_stopped(pid_t tid);
  void capture(const Registers& registers);
  void read_still(std::vector<ThreadStack>& stacks);
  void finish_still();
  void peek();
  void poll_again(ThreadActivity& activity);

  Target& target_;
  PythonProcess& python_;
  NativeStacks* native_;  // null unless native frames are read
  pid_t pid_;

  // Of the reading under way.
  const Request* request_ = nullptr;
  std::span<Binding> bindings_;
  Result result_;
  std::optional<BlockedCall> call_;
  std::vector<ThreadStack> stacks_;  // one for each binding
  std::vector<ThreadStack> second_look_;
  Capture capture_;
};

}  // namespace truestack
