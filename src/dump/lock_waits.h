#pragma once

#include <map>
#include <span>

#include "cpython/python_process.h"
#include "dump/lock_claims.h"
#include "dump/lock_objects.h"
#include "dump/object_names.h"

namespace truestack {

// Explains the waits of threads that sleep on a futex: for what, and who holds it.
class LockWaits {
 public:
  LockWaits(PythonProcess& python, Heap& heap, const Stacks& stacks,
            std::span<const SeenThread> threads);

  // `call` is a futex wait.
  Wait explain(const SeenThread& thread, const BlockedCall& call);

  // Nothing unless the thread is known to wait for the GIL.
  std::optional<Wait> gil_wait(const SeenThread& thread);

 private:
  struct Joinable {
    const SeenThread* thread;
    Range awaited;  // its lock object, or from 3.13 its handle
  };

  std::optional<Wait> join_wait(Address awaited);
  std::optional<Wait> import_wait(const SeenThread& thread);
  std::optional<Wait> condition_wait(const SeenThread& thread, Address lock);
  Wait lock_wait(const SeenThread& thread, LockObject lock);
  Wait native_wait(const BlockedCall& call);
  Wait named_wait(WaitKind kind, std::string_view pattern, Address object,
                  const SeenThread& thread);

  std::optional<Holder> holder_by_pthread(Address pthread) const;
  std::optional<Holder> infer_holder(const SeenThread& waiter, Address lock);
  std::optional<Holder> runner_of(Address future);
  Address awaited_lock(const SeenThread& thread);
  std::vector<Joinable> find_joinables();

  std::string_view method_of(const FramePlace& place) const;
  bool is_in(const FramePlace& place, std::string_view file_end) const;
  bool is_in_primitive(const FramePlace& place) const;

  PythonProcess& python_;
  Heap& heap_;
  const Stacks& stacks_;
  std::span<const SeenThread> threads_;
  ObjectNames names_;
  ClaimFinder claim_finder_;

  // Each is made when it is first needed.
  std::optional<std::vector<Joinable>> joinables_;
  std::optional<std::map<Address, pid_t>> runners_;
  std::optional<std::multimap<Address, std::pair<const SeenThread*, Evidence>>> claims_;
};

// The futex, if the call is a wait on one; else null.
Address awaited_futex(const std::optional<BlockedCall>& call);

bool sleeps_on_gil(PythonProcess& python, const SeenThread& thread);

}  // namespace truestack
