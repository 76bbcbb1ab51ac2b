#pragma once

#include <span>

#include "cpython/python_process.h"
#include "dump/waits/lock_holders.h"
#include "dump/waits/lock_objects.h"
#include "dump/waits/object_names.h"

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

  std::vector<Joinable> find_joinables();

  bool is_in_primitive(const FramePlace& place) const;

  PythonProcess& python_;
  Heap& heap_;
  const Stacks& stacks_;
  std::span<const SeenThread> threads_;
  ObjectNames names_;
  LockHolders holders_;

  std::optional<std::vector<Joinable>> joinables_;  // made when first needed
};

}  // namespace truestack
