#pragma once

// From the futex that a thread sleeps on to the Python object that it waits for.
//
// Each such object starts with its lock. That is either a pointer to a semaphore, which is the
// futex itself, or from 3.13 a byte of state. A thread waits for such a byte in CPython's parking
// lot: on a semaphore of its own, beside which it has noted the byte's address.

#include <optional>

#include "cpython/objects/frame_values.h"
#include "dump/seen_thread.h"

namespace truestack {

enum class LockType : uint8_t { Lock, RLock, SimpleQueue, Shared };

struct LockObject {
  Address address{};
  LockType type = LockType::Lock;
};

// What the thread is parked for. Null if the futex is not in the parking lot.
Address parked_for(Heap& heap, Address futex);

std::optional<LockObject> find_lock(Heap& heap, const SeenThread& thread, Address futex);

bool is_plain_lock(Heap& heap, Address object);

// The pthread that owns an RLock. Null if none does.
Address owner_of_rlock(Heap& heap, Address rlock);

// At most the first `most` that wait in a queue.SimpleQueue.
std::vector<Address> items_of_simple_queue(Heap& heap, Address queue, size_t most);

// The object that a method written in C is bound to. Null if it is no such method.
Address builtin_receiver(Heap& heap, Address method);

}  // namespace truestack
