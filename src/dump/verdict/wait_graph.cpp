#include "dump/verdict/wait_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/grouping.h"
#include "dump/verdict/marks.h"

namespace truestack {

WaitGraph::WaitGraph(const Dump& dump) : dump_(dump), index_(dump) {
  for (const DumpProcess& process : dump.processes) {
    children_[process.parent_pid].push_back(process.pid);
    for (const DumpThread& thread : process.threads) threads_.push_back(thread.tid);
  }
  for (const SkippedProcess& each : dump.skipped) {
    children_[each.parent_pid].push_back(each.pid);
    if (each.thread) threads_.push_back(each.pid);
  }
}

std::vector<int64_t> WaitGraph::awaited_by(int64_t tid) const {
  const auto& [thread, process, pid] = index_[tid];
  if (!thread->wait || thread->idleness != Idleness::None) return {};
  const Wait& wait = *thread->wait;
  const WorkerPool* pool = index_.pool_of(tid);
  std::vector<int64_t> awaited;
  if (pool != nullptr && (wait.kind != WaitKind::Future || !wait.holder)) {
    awaited = pool->workers;
    for (const int64_t helper : pool->helpers) {
      if (index_.thread(helper).idleness == Idleness::None) awaited.push_back(helper);
    }
  } else if (wait.holder) {
    awaited = {wait.holder->pid != 0 ? wait.holder->pid : wait.holder->tid};
  } else if (wait.child == kAnyChild) {
    if (children_.contains(pid)) awaited = children_.at(pid);
  } else if (wait.child != 0) {
    awaited = {wait.child};
  } else {
    awaited = wait.peers;
    std::erase(awaited, pid);
    // Every forked process has every pipe, which says nothing of who uses it.
    if (awaited.size() > 1) awaited.clear();
  }
  std::erase_if(awaited, [&](int64_t other) { return !index_.has(other); });
  return awaited;
}

VerdictStep WaitGraph::step_of(std::vector<int64_t> tids) const {
  const DumpThread& first = index_.thread(tids.front());
  const bool is_in_pool = first.idleness == Idleness::Worker || first.idleness == Idleness::Helper;
  return {.threads = std::move(tids), .place = is_in_pool ? std::nullopt : place_in(first.frames)};
}

std::string WaitGraph::likeness(int64_t tid) const {
  const DumpThread& thread = index_.thread(tid);
  const std::optional<DumpFrame> place = step_of({tid}).place;
  const Frame& frame = dump_.stacks[place ? place->id : FrameId::None];
  const bool has_wait = thread.wait && thread.idleness == Idleness::None;
  return fmt::format(
      "{} {} {} {} {}", static_cast<int>(thread.state), static_cast<int>(thread.idleness),
      has_wait ? static_cast<int>(thread.wait->kind) : -1, index_of(frame.function), frame.line);
}

std::vector<VerdictStep> WaitGraph::steps_of(const std::vector<int64_t>& tids) const {
  std::vector<VerdictStep> steps;
  for (auto& group : group_alike(tids, [&](int64_t tid) { return likeness(tid); }))
    steps.push_back(step_of(std::move(group)));
  return steps;
}

}  // namespace truestack
