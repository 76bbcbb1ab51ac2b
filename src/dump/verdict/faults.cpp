#include "dump/verdict/faults.h"

#include <algorithm>
#include <set>

#include "dump/waits/deadlocks.h"
#include "model/dump_frames.h"

namespace truestack {
namespace {

constexpr size_t kPoolHelpers = 3;
constexpr int kLongestChain = 16;

class FaultFinder {
 public:
  FaultFinder(const WaitGraph& graph, const HasRested& has_rested)
      : graph_(graph), index_(graph.index()), has_rested_(has_rested) {}

  std::vector<DumpVerdict> find() {
    for (const DumpProcess& process : graph_.dump().processes) {
      for (const Deadlock& deadlock : process.deadlocks) add_deadlock(deadlock);
      add_abandoned_locks(process);
      for (size_t pool = 0; pool < process.pools.size(); ++pool) add_pool_faults(process, pool);
      add_lone_thread(process);
    }
    std::set<uint64_t> pipes;
    for (const int64_t tid : graph_.threads()) {
      const std::optional<Wait>& wait = index_.thread(tid).wait;
      if (wait && wait->pipe != 0 && wait->is_writing && pipes.insert(wait->pipe).second)
        add_full_pipe(tid, *wait);
    }
    std::ranges::stable_sort(faults_, {}, &DumpVerdict::kind);
    return std::move(faults_);
  }

 private:
  bool has_rested(int64_t tid) const {
    return index_.has(tid) && has_rested_(index_[tid].process, tid);
  }

  bool have_rested(const std::vector<int64_t>& tids) const {
    return std::ranges::all_of(tids, [&](int64_t tid) { return has_rested(tid); });
  }

  void add(VerdictKind kind, bool is_certain, std::vector<VerdictStep> steps) {
    for (const VerdictStep& step : steps)
      explained_.insert(step.threads.begin(), step.threads.end());
    faults_.push_back({.kind = kind, .is_certain = is_certain, .steps = std::move(steps)});
  }

  void add_deadlock(const Deadlock& deadlock) {
    std::vector<VerdictStep> steps;
    steps.reserve(deadlock.threads.size());
    for (const int64_t tid : deadlock.threads) steps.push_back(graph_.step_of({tid}));
    add(deadlock.is_from_fork ? VerdictKind::ForkedLock : VerdictKind::Cycle, deadlock.is_certain,
        std::move(steps));
  }

  void add_abandoned_locks(const DumpProcess& process) {
    if (process.is_forked) return;  // there they are among the deadlocks
    const bool is_certain = all_wait_alike(process);
    for (const int64_t tid : find_abandoned(process)) {
      if (has_rested(tid)) add(VerdictKind::AbandonedLock, is_certain, {graph_.step_of({tid})});
    }
  }

  void add_lone_thread(const DumpProcess& process) {
    if (process.threads.size() != 1 || !all_wait_alike(process)) return;
    const DumpThread& thread = process.threads.front();
    // An Event that nobody sets is the usual way to wait for Ctrl-C, and native code has its like.
    const WaitKind kind = thread.wait->kind;
    const bool may_be_meant =
        (kind == WaitKind::Event && !thread.wait->pool) || kind == WaitKind::NativeLock;
    if (!may_be_meant && !explained_.contains(thread.tid) && has_rested(thread.tid))
      add(VerdictKind::NoOtherThread, true, {graph_.step_of({thread.tid})});
  }

  void add_pool_faults(const DumpProcess& process, size_t number) {
    const WorkerPool& pool = process.pools[number];
    std::vector<int64_t> waiters;
    bool awaits_result = false;
    std::set<int64_t> untimed;
    for (const DumpThread& thread : process.threads) {
      if (!thread.wait || thread.wait->pool != number) continue;
      waiters.push_back(thread.tid);
      awaits_result = awaits_result || thread.wait->kind != WaitKind::Join;
      if (thread.wait->is_timed == false && !explained_.contains(thread.tid))
        untimed.insert(thread.tid);
    }
    if (waiters.empty()) return;

    const auto all_workers = [&](auto is) {
      return !pool.workers.empty() && std::ranges::all_of(pool.workers, is);
    };
    if (pool.is_full && all_workers([&](int64_t tid) { return untimed.contains(tid); })) {
      if (have_rested(pool.workers))
        add(VerdictKind::StarvedPool, true, graph_.steps_of(pool.workers));
      return;
    }

    const auto is_idle = [&](int64_t tid) {
      return index_.has(tid) && index_.thread(tid).idleness != Idleness::None;
    };
    const auto is_idle_worker = [&](int64_t tid) {
      return is_idle(tid) && index_.thread(tid).idleness == Idleness::Worker;
    };
    // A job is with a helper, in a pipe or with a worker. In each case one of them would be awake.
    const bool is_lost = pool.fault == WorkerPool::Fault::None
                             ? pool.helpers.size() == kPoolHelpers &&
                                   std::ranges::all_of(pool.helpers, is_idle) &&
                                   all_workers(is_idle_worker) && have_rested(pool.helpers) &&
                                   have_rested(pool.workers)
                             : awaits_result;
    if (!is_lost || !have_rested(waiters)) return;
    std::vector<VerdictStep> steps = graph_.steps_of(waiters);
    if (pool.fault == WorkerPool::Fault::None) {
      steps.push_back(graph_.step_of(pool.workers));
      steps.back().depth = 1;
      steps.back().are_workers = true;
    }
    add(VerdictKind::LostJob, true, std::move(steps));
  }

  // Whether the thread can't go on until somebody reads from the pipe. Adds it, and those through
  // which it waits, to `stuck`.
  bool needs_room(int64_t tid, uint64_t pipe, int depth, std::set<int64_t>& stuck) {
    const DumpThread& thread = index_.thread(tid);
    if (stuck.contains(tid)) return true;
    if (!thread.wait || thread.wait->is_timed == true || thread.wait->pool || depth > kLongestChain)
      return false;
    const Wait& wait = *thread.wait;
    // The feeders of one queue take turns by a lock, which the one that is writing keeps.
    const bool is_feeder =
        wait.kind == WaitKind::Semaphore &&
        is_in_call(graph_.dump().stacks, thread, "multiprocessing/queues.py", "_feed");
    if (!is_feeder && (wait.pipe != pipe || !wait.is_writing)) {
      const std::vector<int64_t> awaited = graph_.awaited_by(tid);
      const auto is_stuck = [&](int64_t other) {
        return needs_room(other, pipe, depth + 1, stuck);
      };
      if (awaited.empty() || !std::ranges::all_of(awaited, is_stuck)) return false;
    }
    stuck.insert(tid);
    return true;
  }

  void add_full_pipe(int64_t writer, const Wait& wait) {
    std::set<int64_t> stuck{writer};
    std::vector<int64_t> involved;
    for (const int64_t pid : wait.peers) {
      // Of another program, we have seen only the main thread.
      if (!index_.has(pid) || index_[pid].process == nullptr) return;
      for (const DumpThread& thread : index_[pid].process->threads) {
        const bool is_bystander = thread.idleness == Idleness::Helper || thread.frames.empty();
        if (!is_bystander && !needs_room(thread.tid, wait.pipe, 0, stuck)) return;
        if (thread.idleness == Idleness::Helper) involved.push_back(thread.tid);
      }
    }
    involved.insert(involved.end(), stuck.begin(), stuck.end());
    if (wait.peers.empty() || !have_rested(involved)) return;

    const bool is_inferred = std::ranges::any_of(
        stuck, [&](int64_t tid) { return index_.thread(tid).wait->kind == WaitKind::Semaphore; });
    // A forked process may share the pipe with a sibling, which is not in the dump.
    const bool is_certain = !is_inferred && !graph_.dump().processes.front().is_forked;
    std::vector<int64_t> waiting;
    std::ranges::copy_if(stuck, std::back_inserter(waiting),
                         [&](int64_t tid) { return tid != writer && index_[tid].pid == tid; });
    std::vector<VerdictStep> steps = graph_.steps_of(waiting);
    steps.push_back(graph_.step_of({writer}));
    add(VerdictKind::FullPipe, is_certain, std::move(steps));
    faults_.back().lead = faults_.back().steps.size() - 1;
  }

  const WaitGraph& graph_;
  const DumpIndex& index_;
  const HasRested& has_rested_;
  std::vector<DumpVerdict> faults_;
  std::set<int64_t> explained_;
};

}  // namespace

std::optional<DumpVerdict> verdict_on_signal(const WaitGraph& graph) {
  const DumpProcess& process = graph.dump().processes.front();
  if (!process.signal) return std::nullopt;
  const bool is_sent = process.signal->sender.value_or(process.pid) != process.pid;
  return DumpVerdict{.kind = is_sent ? VerdictKind::Killed : VerdictKind::Crash,
                     .is_certain = true,
                     .steps = {graph.step_of({process.signal->tid})}};
}

std::vector<DumpVerdict> find_faults(const WaitGraph& graph, const HasRested& has_rested) {
  return FaultFinder(graph, has_rested).find();
}

}  // namespace truestack
