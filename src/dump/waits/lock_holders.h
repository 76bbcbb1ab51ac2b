#pragma once

#include <map>
#include <span>

#include "dump/waits/lock_claims.h"

namespace truestack {

// Finds which of a process's threads holds what another waits for.
class LockHolders {
 public:
  LockHolders(Heap& heap, std::span<const SeenThread> threads, std::string_view python_version)
      : heap_(heap), threads_(threads), claim_finder_(heap, python_version) {}

  // For a lock that records its owner.
  std::optional<Holder> by_pthread(Address pthread) const;

  // For a plain Lock: the one thread with the strongest claim.
  std::optional<Holder> infer(const SeenThread& waiter, Address lock);

 private:
  Address awaited_lock(const SeenThread& thread);

  Heap& heap_;
  std::span<const SeenThread> threads_;
  ClaimFinder claim_finder_;

  // Made when it is first needed.
  std::optional<std::multimap<Address, std::pair<const SeenThread*, Evidence>>> claims_;
};

}  // namespace truestack
