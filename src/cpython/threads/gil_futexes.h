#pragma once

#include <unordered_set>

#include "cpython/layout/layout.h"
#include "os/memory/memory.h"

namespace truestack {

// Tells whether a thread that sleeps on a futex is waiting for a GIL.
class GilFutexes {
 public:
  GilFutexes(const Layout& layout, Memory& memory) : layout_(layout), memory_(memory) {}

  bool includes(Address gil, Address futex);

 private:
  bool is_queued(Address condition, Address waiter);

  const Layout& layout_;
  Memory& memory_;
  // A sample may be older than its wait, but a thread waits in the same few places again and again.
  std::unordered_set<Address> seen_queued_;
};

}  // namespace truestack
