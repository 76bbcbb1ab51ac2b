#include "dump/verdict/verdicts.h"

#include <algorithm>
#include <set>

#include "base/grouping.h"
#include "dump/verdict/faults.h"
#include "dump/verdict/marks.h"
#include "dump/verdict/situation.h"

namespace truestack {
namespace {

// Eight workers that hang in the same way are one fault.
std::vector<DumpVerdict> merge_equal(const WaitGraph& graph,
                                     const std::vector<DumpVerdict>& faults) {
  const auto key_of = [&](const DumpVerdict* fault) {
    std::string key{static_cast<char>(fault->kind), static_cast<char>(fault->is_certain)};
    for (const VerdictStep& step : fault->steps) key += graph.likeness(step.threads.front()) + "\n";
    return key;
  };
  std::vector<DumpVerdict> merged;
  for (const auto& group : group_alike(pointers_to(faults), key_of)) {
    DumpVerdict& all = merged.emplace_back(*group.front());
    all.count = group.size();
    for (size_t i = 0; i < all.steps.size(); ++i) {
      std::vector<int64_t>& threads = all.steps[i].threads;
      std::set<int64_t> known(threads.begin(), threads.end());
      for (const DumpVerdict* other : group) {
        std::ranges::copy_if(other->steps[i].threads, std::back_inserter(threads),
                             [&](int64_t tid) { return known.insert(tid).second; });
      }
    }
  }
  return merged;
}

// The thread whose silence the user has noticed is often far from the fault.
void add_those_behind(const WaitGraph& graph, std::vector<DumpVerdict>& faults) {
  std::map<int64_t, std::vector<int64_t>> waiters;
  for (const int64_t tid : graph.threads()) {
    for (const int64_t awaited : graph.awaited_by(tid)) waiters[awaited].push_back(tid);
  }
  std::set<int64_t> told;
  for (const DumpVerdict& fault : faults) {
    for (const VerdictStep& step : fault.steps)
      told.insert(step.threads.begin(), step.threads.end());
  }
  for (DumpVerdict& fault : faults) {
    std::vector<int64_t> pending;
    for (const VerdictStep& step : fault.steps)
      pending.insert(pending.end(), step.threads.begin(), step.threads.end());
    std::vector<int64_t> behind;
    while (!pending.empty()) {
      const int64_t tid = pending.back();
      pending.pop_back();
      for (const int64_t waiter : waiters[tid]) {
        if (!told.insert(waiter).second) continue;
        pending.push_back(waiter);
        behind.push_back(waiter);
      }
    }
    std::ranges::sort(behind);
    for (VerdictStep& step : graph.steps_of(behind)) {
      step.is_behind = true;
      fault.steps.push_back(std::move(step));
    }
  }
}

}  // namespace

void add_verdicts(Dump& dump, const DumpOptions& options, const HasRested& has_rested) {
  for (DumpProcess& process : dump.processes) mark_frames(dump.stacks, process);
  const WaitGraph graph(dump);
  std::vector<DumpVerdict> verdicts = merge_equal(graph, find_faults(graph, has_rested));
  if (!verdicts.empty()) add_those_behind(graph, verdicts);
  // A watchdog kills a program that hangs, so there the question is still why it did.
  const std::optional<DumpVerdict> signal = verdict_on_signal(graph);
  if (verdicts.empty() && (!signal || signal->kind == VerdictKind::Killed))
    verdicts.push_back(describe_situation(graph));
  if (signal) verdicts.insert(verdicts.begin(), *signal);
  dump.verdicts = std::move(verdicts);
  if (options.tasks) return;
  for (DumpProcess& process : dump.processes) process.tasks.clear();
}

}  // namespace truestack
