#include "analysis/overview/overview.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/code/imports.h"
#include "analysis/waits/idle_threads.h"

namespace truestack {
namespace {

constexpr double kNegligibleShare = 0.01;

// Whether it is how a pool's worker or manager waits for its next job.
bool waits_as_pools_do(const PlaceFinder& places, StackId stack, WaitReason wait) {
  const Stacks& stacks = places.stacks();
  const std::string package =
      places.own().origin(stacks[stacks[places.frame_of(stack)].function]).package;
  return wait == WaitReason::Lock || package == "multiprocessing" || package == "concurrent";
}

// The innermost of a package; or else a marker at the root, or the innermost of all.
FunctionId function_in_charge(const PlaceFinder& places, StackId stack) {
  const Stacks& stacks = places.stacks();
  FunctionId function{};
  for (StackId at = stack; at != StackId::None; at = stacks[at].caller) {
    function = stacks.innermost_function(at);
    if (places.own().rank(function) == OwnCode::Rank::Package) return function;
  }
  return stacks[function].kind == FrameKind::Marker ? function : stacks.innermost_function(stack);
}

bool is_in_import(const Stacks& stacks, StackId stack) {
  for (; stack != StackId::None; stack = stacks[stack].caller) {
    if (is_import_machinery(stacks, stacks[stacks.innermost_function(stack)])) return true;
  }
  return false;
}

}  // namespace

Overview::Overview(const Selection& selection) : active(selection), places(selection.profile) {
  if (selection.graph() != nullptr) return;
  const EntryFinder finder(selection.profile, places, selection.unfiltered.rows());
  has_tests = finder.has_tests();
  if (selection.measure.mode == Mode::Wall) {
    time_loops(finder);
    set_idle_waits_aside(finder);
  }
  sum_lines(finder);
  add_awaiting();
  choose_long_waits(finder);
  imports = import_totals(active, places.own());
}

// The part of `stack` up to the line of the user's that asked for it, or None.
StackId Overview::own_place_of(const EntryFinder& finder, StackId stack, StackId whole) const {
  const Stacks& stacks = places.stacks();
  const auto is_own = [&](StackId at) {
    return places.own().is_own(stacks.innermost_function(at));
  };
  StackId place = places.stack_to(stack);
  if (finder.entry_of(whole) == FunctionId::None)
    return is_own(place) && !finder.passes_on(stacks[stacks[place].frame]) ? place : StackId::None;
  // An entry answers for an event loop that it runs.
  while (place != StackId::None && !is_own(place)) place = stacks[place].caller;
  return place;
}

bool Overview::is_idle(const EntryFinder& finder, const Tally::Row& row, StackId whole) const {
  if (!is_blocking(row.wait)) return false;
  if (active.findings.idle_threads.contains(row.thread)) return true;
  if (active.is_narrowed || finder.entry_of(whole) != FunctionId::None || finder.has_job(whole) ||
      own_place_of(finder, whole, whole) != StackId::None)
    return false;
  if (finder.has_entries()) return true;
  if (is_idle_loop(places.stacks(), whole, row.wait))
    return finder.own_part_of(whole) == StackId::None;
  return places.own().exists() && waits_as_pools_do(places, whole, row.wait);
}

void Overview::time_loops(const EntryFinder& finder) {
  struct Times {
    double total = 0;
    double idle = 0;
    bool runs_program = false;
  };
  std::map<ThreadId, Times> threads;
  for (size_t i = 0; i < active.rows.size(); ++i) {
    const Tally::Row& row = active.rows[i];
    const StackId whole = active.whole_stacks[i];
    Times& times = threads[row.thread];
    times.total += row.weight;
    if (is_idle_loop(places.stacks(), whole, row.wait)) times.idle += row.weight;
    times.runs_program = times.runs_program || active.profile.threads[row.thread].is_main ||
                         finder.own_part_of(whole) != StackId::None;
  }
  for (const auto& [thread, times] : threads) {
    if (times.idle == 0 || !times.runs_program || active.findings.idle_threads.contains(thread))
      continue;
    loop_time += times.total;
    idle_loop_time += times.idle;
  }
}

void Overview::set_idle_waits_aside(const EntryFinder& finder) {
  const Stacks& stacks = places.stacks();
  IdleWaits idle;
  std::set<ThreadId> threads;
  std::map<std::pair<FunctionId, bool>, double> by_place;
  double most = 0;
  std::vector<bool> is_active(active.rows.size(), true);
  for (size_t i = 0; i < is_active.size(); ++i) {
    const Tally::Row& row = active.rows[i];
    const StackId whole = active.whole_stacks[i];
    if (!is_idle(finder, row, whole)) continue;
    is_active[i] = false;
    idle.weight += row.weight;
    if (active.findings.idle_threads.contains(row.thread)) {
      threads.insert(row.thread);
    } else {
      idle.has_other_waits = true;
    }
    const bool is_loop = is_idle_loop(stacks, whole, row.wait);
    const StackId place = places.stack_to(whole);
    const double weight = by_place[{stacks.innermost_function(place), is_loop}] += row.weight;
    if (weight > most)
      std::tie(most, idle.most, idle.is_event_loop) = std::tuple(weight, place, is_loop);
  }
  // A little is not worth explaining. And where nothing else happened, the waits are the answer.
  if (idle.weight <= kNegligibleShare * active.total ||
      std::ranges::find(is_active, true) == is_active.end())
    return;
  idle.threads = threads.size();
  active.keep_rows(is_active);
  active.idle = idle;
}

void Overview::sum_lines(const EntryFinder& finder) {
  const Stacks& stacks = places.stacks();
  const OwnCode& own = places.own();
  OwnLines all(stacks, own);
  std::map<FunctionId, std::pair<Spent, OwnLines>> by_entry;
  std::map<FunctionId, Spent> by_function;  // outside; None for an idle loop
  for (size_t i = 0; i < active.rows.size(); ++i) {
    const Tally::Row& row = active.rows[i];
    const StackId whole = active.whole_stacks[i];
    spent.add(row);
    if (row.stack == StackId::None) continue;
    const StackId place = own_place_of(finder, row.stack, whole);
    if (const FunctionId entry = finder.entry_of(whole); entry != FunctionId::None) {
      auto& [in_entry, its_lines] =
          by_entry.try_emplace(entry, Spent{}, OwnLines(stacks, own)).first->second;
      in_entry.add(row);
      if (place != StackId::None) its_lines.add(row, place);
    }
    if (place != StackId::None) {
      all.add(row, place);
    } else if (is_idle_loop(stacks, whole, row.wait)) {
      by_function[FunctionId::None].add(row);
    } else if (!own.exists()) {
      all.add(row, places.stack_to(row.stack));
    } else {
      by_function[function_in_charge(places, row.stack)].add(row);
    }
  }
  lines = all.sorted();
  for (const auto& [function, sums] : by_entry) {
    const std::vector<OwnLine> hottest = sums.second.sorted();
    entries.push_back({function, sums.first});
    if (!hottest.empty()) entries.back().hottest = hottest.front();
  }
  sum_outside(by_function);
}

void Overview::sum_outside(const std::map<FunctionId, Spent>& by_function) {
  const Stacks& stacks = places.stacks();
  const OwnCode& own = places.own();
  std::map<std::string, Outside> by_package;
  for (const auto& [id, part] : by_function) {
    std::string package;
    if (id != FunctionId::None) {
      const Origin origin = own.origin(stacks[id]);
      // A line that only passes jobs on is still run by the interpreter.
      package = origin.kind == Origin::Kind::Own ? "Python" : origin.package;
    }
    Outside& row = by_package[package];
    row.package = package;
    if (stacks[id].kind == FrameKind::Marker) row.marker = id;
    row.spent.add(part);
  }
  for (auto& [package, row] : by_package) outside.push_back(std::move(row));
  std::ranges::stable_sort(outside, std::greater{},
                           [](const Outside& row) { return row.spent.total; });
}

void Overview::add_awaiting() {
  if (active.findings.tasks && !active.measure.is_task_time()) {
    std::map<FunctionId, double> awaiting = active.findings.tasks->entries;
    for (Entry& entry : entries) {
      if (const auto found = awaiting.extract(entry.function)) entry.awaiting = found.mapped();
    }
    for (const auto& [function, weight] : awaiting) entries.push_back({function, {}, weight});
  }
  std::ranges::stable_sort(entries, std::greater{},
                           [](const Entry& entry) { return entry.spent.total + entry.awaiting; });
}

void Overview::choose_long_waits(const EntryFinder& finder) {
  for (const LongWait& wait : active.findings.long_waits) {
    if (own_place_of(finder, wait.stack, wait.stack) != StackId::None &&
        !is_in_import(places.stacks(), wait.stack))
      long_waits.push_back(wait);
  }
  const auto others = std::ranges::stable_partition(long_waits, [&](const LongWait& wait) {
    return finder.entry_of(wait.stack) != FunctionId::None;
  });
  long_waits_in_entries = long_waits.size() - others.size();
}

}  // namespace truestack
