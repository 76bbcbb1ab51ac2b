#include "dump/waits/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "dump/waits/call_waits.h"
#include "dump/waits/deadlocks.h"
#include "dump/waits/lock_waits.h"
#include "dump/waits/pool_waits.h"
#include "dump/waits/process_waits.h"

namespace truestack {
namespace {

// Whether a runnable thread has a CPU at this instant says little: it may be we who took it.
DumpState state_of(RunState state, const std::optional<Wait>& wait) {
  if (state == RunState::Stopped) return DumpState::Stopped;
  return is_busy(state) && !wait ? DumpState::Running : DumpState::Waiting;
}

std::string name_of(PythonProcess& python, const SeenThread& thread, int64_t pid) {
  for (const PythonThread& state : thread.states) {
    if (auto name = python.name_of(state)) return *name;
  }
  return thread.tid == pid ? "MainThread" : thread.system_name;
}

// Two threads may each know a different lock as `self.lock`.
void tell_namesakes_apart(std::vector<DumpThread>& threads) {
  std::map<std::string, std::set<uint64_t>> objects;
  for (const DumpThread& thread : threads) {
    if (thread.wait && thread.wait->holder) objects[thread.wait->name].insert(thread.wait->address);
  }
  for (DumpThread& thread : threads) {
    std::optional<Wait>& wait = thread.wait;
    if (wait && wait->holder && !wait->name.empty() && objects[wait->name].size() > 1)
      wait->what += fmt::format(" at {:#x}", wait->address);
  }
}

}  // namespace

void explain_threads(PythonProcess& python, Heap& heap, const Stacks& stacks,
                     Descriptors& descriptors, std::span<const SeenThread> threads,
                     DumpProcess& process) {
  heap.forget();
  LockWaits locks(python, heap, stacks, threads);
  process.pools.clear();
  PoolWaits pools(heap, stacks, threads, process.pools);
  for (const SeenThread& thread : threads) {
    std::optional<Wait> wait = locks.gil_wait(thread);
    if (!wait && thread.call) {
      wait = awaited_futex(thread.call) == Address::Null
                 ? explain_call(*thread.call, heap.memory(), descriptors)
                 : locks.explain(thread, *thread.call);
    }
    if (thread.state == RunState::OnDisk && (!wait || wait->kind == WaitKind::Other))
      wait = Wait{.kind = WaitKind::Disk, .what = "a disk or another device"};
    if (wait && wait->kind != WaitKind::Gil) {
      pools.refine(thread, *wait);
      refine_process_wait(heap, stacks, thread, *wait);
    }
    process.threads.push_back({
        .tid = thread.tid,
        .name = name_of(python, thread, process.pid),
        .state = state_of(thread.state, wait),
        .holds_gil = thread.stack.holds_gil && !python.runtime().version.free_threaded,
        .wait = std::move(wait),
        .frames = thread.stack.frames,
    });
  }
  std::ranges::sort(process.threads, {}, [&](const DumpThread& thread) {
    return std::pair(thread.tid != process.pid, thread.tid);
  });
  // A damaged core can list a thread twice.
  const auto is_same = [](const DumpThread& a, const DumpThread& b) { return a.tid == b.tid; };
  // NOLINTNEXTLINE(modernize-use-ranges): clang 14, which builds the fuzzers, has no subrange
  process.threads.erase(std::unique(process.threads.begin(), process.threads.end(), is_same),
                        process.threads.end());
  tell_namesakes_apart(process.threads);
  process.deadlocks = find_deadlocks(process.threads);
  add_fork_deadlocks(process);
}

}  // namespace truestack
