#include "analysis/overview/awaits.h"

#include "analysis/overview/entry_finder.h"

namespace truestack {
namespace {

// These wait for other tasks through a future, so the tasks don't know their waiter.
bool only_joins(const Stacks& stacks, StackId stack, StackId own) {
  for (; stack != own; stack = stacks[stack].caller) {
    const std::string& name = stacks[stacks[stacks.innermost_function(stack)].name];
    if (name.ends_with("TaskGroup.__aexit__") || name == "Queue.join" ||
        name.ends_with("_wait_for_one"))
      return true;
  }
  return false;
}

// The tasks that an entry awaits follow its stack, and would count its time again.
bool is_task_of_entry(const Stacks& stacks, const EntryFinder& entries, StackId stack) {
  for (; entries.entry_of(stack) != FunctionId::None; stack = stacks[stack].caller) {
    if (stacks.is_marker(stacks[stack].frame, kTaskMarker)) return false;
  }
  return true;
}

}  // namespace

void find_awaits(const Profile& profile, const std::vector<Tally::Row>& rows, Sieve& sieve,
                 const PlaceFinder& places, Findings::Tasks& tasks) {
  const Stacks& stacks = profile.stacks;
  const EntryFinder entries(profile, places, rows);
  PlaceTotals in_entries(places);
  PlaceTotals elsewhere(places);
  for (const Tally::Row& whole : rows) {
    Sample row = whole;
    if (row.state.knows(StateBit::OnCpu) || !sieve.sift(row)) continue;
    const FunctionId entry = entries.entry_of(whole.stack);
    if (entry != FunctionId::None && is_task_of_entry(stacks, entries, whole.stack))
      tasks.entries[entry] += row.weight;
    const Frame& frame = stacks[places.frame_of(row.stack)];
    if (row.wait == WaitReason::Child || !places.own().is_own(frame.function) ||
        entries.passes_on(frame) ||
        only_joins(stacks, whole.stack, entries.own_part_of(whole.stack)))
      continue;
    Findings::Place* place =
        (entry == FunctionId::None ? elsewhere : in_entries)
            .add(row.stack, row.weight, WaitReason::Other, {}, awaited_function(stacks, row.stack));
    if (place != nullptr && row.wait == WaitReason::Cpu) place->ready += row.weight;
  }
  tasks.awaits = in_entries.sorted();
  if (tasks.awaits.empty()) tasks.awaits = elsewhere.sorted();
}

}  // namespace truestack
