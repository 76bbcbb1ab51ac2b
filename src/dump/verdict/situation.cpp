#include "dump/verdict/situation.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/grouping.h"
#include "dump/verdict/marks.h"

namespace truestack {
namespace {

// How likely a thread is to be what the user is looking for.
enum class Interest : uint8_t {
  Idle,
  Resting,  // in a wait that a healthy program may stay in for ever
  Blocked,
  Running,
  Stopped
};

Interest interest_of(const DumpThread& thread) {
  if (thread.state == DumpState::Stopped) return Interest::Stopped;
  if (thread.state == DumpState::Running) return Interest::Running;
  if (thread.idleness != Idleness::None) return Interest::Idle;
  if (!thread.wait || thread.wait->is_input) return Interest::Resting;
  if (thread.wait->pool) return Interest::Blocked;
  using enum WaitKind;
  constexpr std::array kRests{Sleep, Signal, Poll, Event, Condition, Queue, Join, Child};
  const bool rests = std::ranges::count(kRests, thread.wait->kind) != 0 || thread.wait->child != 0;
  return rests ? Interest::Resting : Interest::Blocked;
}

// A step and all that it waits for, depth first.
struct Chain {
  std::vector<VerdictStep> steps;
  size_t lead = 0;
  Interest interest = Interest::Idle;
};

class Describer {
 public:
  explicit Describer(const WaitGraph& graph) : graph_(graph), index_(graph.index()) {}

  DumpVerdict describe() {
    std::vector<Chain> chains{
        follow(graph_.step_of({graph_.dump().processes.front().threads.front().tid}))};
    // The main thread comes first unless it only rests.
    if (chains[0].interest == Interest::Blocked) chains[0].interest = Interest::Running;
    std::vector<int64_t> others;
    std::ranges::copy_if(graph_.threads(), std::back_inserter(others), [&](int64_t tid) {
      return !told_.contains(tid) && is_worth_telling(tid);
    });
    for (VerdictStep& step : graph_.steps_of(others)) {
      std::erase_if(step.threads, [&](int64_t tid) { return told_.contains(tid); });
      if (!step.threads.empty()) chains.push_back(follow(std::move(step)));
    }
    // An idle main thread says more than a resting one beside it, such as a heartbeat's.
    std::ranges::stable_sort(chains, std::greater(), [](const Chain& chain) {
      return std::max(chain.interest, Interest::Resting);
    });
    DumpVerdict verdict{.kind = kind_of(chains[0]), .lead = chains[0].lead};
    for (Chain& chain : chains) std::ranges::move(chain.steps, std::back_inserter(verdict.steps));
    return verdict;
  }

 private:
  const DumpThread& first_in(const VerdictStep& step) const {
    return index_.thread(step.threads.front());
  }

  // Libraries keep threads that wait all the time.
  bool is_worth_telling(int64_t tid) const {
    const auto& [thread, process, pid] = index_[tid];
    const std::optional<DumpFrame> place = graph_.step_of({tid}).place;
    if (!place) return false;
    return place->author == Author::Own || thread->state == DumpState::Running ||
           thread->idleness == Idleness::EventLoop || tid == pid;
  }

  Chain follow(VerdictStep first) {
    Chain chain;
    told_.insert(first.threads.begin(), first.threads.end());
    std::optional<Interest> best;
    for (std::vector pending{std::move(first)}; !pending.empty();) {
      const VerdictStep step = std::move(pending.back());
      pending.pop_back();
      const std::vector<VerdictStep> next = awaited_steps(step);
      const Interest interest = interest_of(first_in(step));
      chain.interest = std::max(chain.interest, interest);
      if ((next.empty() || interest == Interest::Stopped) && interest > best) {
        best = interest;
        chain.lead = chain.steps.size();
      }
      chain.steps.push_back(step);
      if (first_in(step).idleness == Idleness::EventLoop) add_tasks_of(step, chain.steps);
      pending.insert(pending.end(), next.rbegin(), next.rend());
    }
    return chain;
  }

  std::vector<VerdictStep> awaited_steps(const VerdictStep& step) {
    std::vector<int64_t> awaited;
    for (const int64_t tid : step.threads) {
      std::ranges::copy_if(graph_.awaited_by(tid), std::back_inserter(awaited),
                           [&](int64_t other) { return told_.insert(other).second; });
    }
    std::vector<VerdictStep> steps = graph_.steps_of(awaited);
    const WorkerPool* pool = index_.pool_of(step.threads.front());
    for (VerdictStep& each : steps) {
      each.depth = step.depth + 1;
      each.are_workers = pool != nullptr && std::ranges::count(pool->workers, each.threads[0]) != 0;
    }
    std::ranges::stable_sort(steps, std::greater(), [&](const VerdictStep& each) {
      return std::pair(interest_of(first_in(each)), each.threads.size());
    });
    return steps;
  }

  // Those that only await another task come last.
  void add_tasks_of(const VerdictStep& loops, std::vector<VerdictStep>& steps) const {
    std::vector<VerdictStep> tasks;
    std::vector<VerdictStep> parents;
    for (const int64_t tid : loops.threads) {
      const std::vector<DumpTask>& all = index_[tid].process->tasks;
      std::set<uint64_t> awaiting;
      for (const DumpTask& task : all) awaiting.insert(task.awaited_by);
      for (const DumpTask& task : all) {
        std::optional<DumpFrame> place = task.tid == tid ? place_in(task.frames) : std::nullopt;
        if (!place || place->author != Author::Own) continue;
        (awaiting.contains(task.address) ? parents : tasks)
            .push_back({.tasks = {task.name}, .place = std::move(place), .depth = loops.depth + 1});
      }
    }
    std::ranges::move(parents, std::back_inserter(tasks));
    const auto line_of = [&](const VerdictStep* task) {
      const Frame& frame = graph_.dump().stacks[task->place->id];
      return fmt::format("{} {}", index_of(frame.function), frame.line);
    };
    for (const auto& group : group_alike(pointers_to(tasks), line_of)) {
      VerdictStep& step = steps.emplace_back(*group.front());
      step.tasks.clear();
      for (const VerdictStep* task : group) step.tasks.push_back(task->tasks.front());
    }
  }

  VerdictKind kind_of(const Chain& chain) const {
    const Interest interest = interest_of(first_in(chain.steps[chain.lead]));
    if (interest == Interest::Stopped) return VerdictKind::Stopped;
    if (std::ranges::any_of(chain.steps, [&](const VerdictStep& step) {
          return !step.threads.empty() && index_.pool_of(step.threads.front()) != nullptr;
        }))
      return VerdictKind::Pool;
    if (interest == Interest::Running) return VerdictKind::Running;
    return interest == Interest::Idle ? VerdictKind::Idle : VerdictKind::Waiting;
  }

  const WaitGraph& graph_;
  const DumpIndex& index_;
  std::set<int64_t> told_;
};

}  // namespace

DumpVerdict describe_situation(const WaitGraph& graph) { return Describer(graph).describe(); }

}  // namespace truestack
