#include "dump/waits/deadlocks.h"

#include <algorithm>
#include <map>

namespace truestack {

std::vector<Deadlock> find_deadlocks(std::span<const DumpThread> threads) {
  std::map<int64_t, const Holder*> blockers;
  for (const DumpThread& thread : threads) {
    if (thread.wait && thread.wait->is_timed == false && thread.wait->holder)
      blockers[thread.tid] = &*thread.wait->holder;
  }

  // A thread waits for at most one other, so a walk ends at a free thread or runs into a cycle.
  std::vector<Deadlock> deadlocks;
  std::map<int64_t, std::optional<size_t>> fates;  // the deadlock that a thread is in or behind
  for (const DumpThread& thread : threads) {
    std::vector<int64_t> path;
    int64_t tid = thread.tid;
    for (; blockers.contains(tid) && fates.try_emplace(tid).second; tid = blockers[tid]->tid)
      path.push_back(tid);
    const auto cycle = std::ranges::find(path, tid);
    if (cycle != path.end()) {
      Deadlock& found = deadlocks.emplace_back(Deadlock{.threads = {cycle, path.end()}});
      // NOLINTNEXTLINE(modernize-use-ranges): clang 14, which builds the fuzzers, has no subrange
      std::rotate(found.threads.begin(), std::ranges::min_element(found.threads),
                  found.threads.end());
      found.is_certain = std::ranges::all_of(
          found.threads, [&](int64_t member) { return blockers[member]->is_certain; });
      fates[tid] = deadlocks.size() - 1;
    }
    const auto end = fates.find(tid);
    if (end == fates.end() || !end->second) continue;
    for (const int64_t member : path) fates[member] = end->second;
    std::copy(path.begin(), cycle, std::back_inserter(deadlocks[*end->second].behind));
  }
  for (Deadlock& deadlock : deadlocks) std::ranges::sort(deadlock.behind);
  return deadlocks;
}

bool all_wait_alike(const DumpProcess& process) {
  return std::ranges::all_of(process.threads, [&](const DumpThread& thread) {
    const std::optional<Wait>& wait = thread.wait;
    return wait && wait->is_private && wait->is_timed == false &&
           wait->address == process.threads.front().wait->address;
  });
}

std::vector<int64_t> find_abandoned(const DumpProcess& process) {
  const bool is_hopeless = all_wait_alike(process);
  std::vector<int64_t> found;
  for (const DumpThread& thread : process.threads) {
    const std::optional<Wait>& wait = thread.wait;
    if (!wait || wait->is_timed != false) continue;
    // After a fork, a lock of native code is as likely to be lost, such as that of a file's buffer.
    const bool is_lock = wait->kind == WaitKind::Lock || wait->kind == WaitKind::RLock ||
                         wait->kind == WaitKind::ImportLock ||
                         (wait->kind == WaitKind::NativeLock && process.is_forked);
    if (is_lock && (wait->holder ? wait->holder->tid == 0 : is_hopeless))
      found.push_back(thread.tid);
  }
  return found;
}

void add_fork_deadlocks(DumpProcess& process) {
  if (!process.is_forked) return;
  const bool is_certain = all_wait_alike(process);
  for (const int64_t tid : find_abandoned(process))
    process.deadlocks.push_back({.threads = {tid}, .is_certain = is_certain, .is_from_fork = true});
}

}  // namespace truestack
