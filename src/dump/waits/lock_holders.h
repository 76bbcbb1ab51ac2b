#pragma once

#include <map>
#include <span>

#include "dump/waits/lock_claims.h"

namespace truestack {

// Finds which of a process's threads holds what another waits for.
class LockHolders {
 public:
  LockHolders(Heap& heap, const Stacks& stacks, std::span<const SeenThread> threads,
              std::string_view python_version)
      : heap_(heap), stacks_(stacks), threads_(threads), claim_finder_(heap, python_version) {}

  // For a lock that records its owner.
  std::optional<Holder> by_pthread(Address pthread) const;

  // For a plain Lock: the one thread with the strongest claim.
  std::optional<Holder> infer(const SeenThread& waiter, Address lock);

  // The worker of a ThreadPoolExecutor that is making the call whose result this is.
  std::optional<Holder> runner_of(Address future);

 private:
  Address awaited_lock(const SeenThread& thread);

  Heap& heap_;
  const Stacks& stacks_;
  std::span<const SeenThread> threads_;
  ClaimFinder claim_finder_;

  // Each is made when it is first needed.
  std::optional<std::map<Address, pid_t>> runners_;
  std::optional<std::multimap<Address, std::pair<const SeenThread*, Evidence>>> claims_;
};

}  // namespace truestack
