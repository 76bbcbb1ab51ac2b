#include "dump/waits/lock_holders.h"

#include <algorithm>

#include "dump/waits/lock_objects.h"

namespace truestack {

// An owner that is not among the threads has ended or was lost in a fork, or else is very new.
std::optional<Holder> LockHolders::by_pthread(Address pthread) const {
  if (pthread == Address::Null) return std::nullopt;
  for (const SeenThread& thread : threads_) {
    if (std::ranges::find(thread.states, pthread, &PythonThread::pthread) != thread.states.end())
      return Holder{.tid = thread.tid, .is_certain = true};
  }
  return Holder{};
}

Address LockHolders::awaited_lock(const SeenThread& thread) {
  const Address futex = awaited_futex(thread.call);
  if (futex == Address::Null) return Address::Null;
  return find_lock(heap_, thread, futex).value_or(LockObject{}).address;
}

std::optional<Holder> LockHolders::infer(const SeenThread& waiter, Address lock) {
  if (!claims_) {
    claims_.emplace();
    for (const SeenThread& thread : threads_) {
      const Address awaited = awaited_lock(thread);
      for (const auto& [claimed, evidence] : claim_finder_.claims_of(thread)) {
        // Acquiring a lock twice is also how a thread waits for another to release it.
        if (claimed != awaited || evidence == Evidence::Inside)
          claims_->emplace(claimed, std::pair(&thread, evidence));
      }
    }
  }
  const SeenThread* holder = nullptr;
  Evidence best = Evidence::None;
  for (auto [claim, end] = claims_->equal_range(lock); claim != end; ++claim) {
    const auto [thread, evidence] = claim->second;
    if (evidence >= best) holder = evidence == best ? nullptr : thread;
    best = std::max(best, evidence);
  }
  // With no other thread, nobody else can have taken it, or will release it.
  const auto runs_python = [](const SeenThread& each) { return !each.states.empty(); };
  if (best == Evidence::None && std::ranges::count_if(threads_, runs_python) == 1 &&
      claim_finder_.claims_of(waiter).contains(lock))
    holder = &waiter;
  return holder == nullptr ? std::nullopt : std::optional(Holder{.tid = holder->tid});
}

}  // namespace truestack
