#include "analysis/totals/groups.h"

#include <algorithm>
#include <array>
#include <map>

#include "analysis/code/own_code.h"
#include "analysis/overview/entry_finder.h"
#include "analysis/totals/stack_tree.h"
#include "base/error.h"

namespace truestack {
namespace {

constexpr std::array<std::string_view, 7> kNames{"function", "thread",  "process", "entry",
                                                 "file",     "package", "library"};

std::string group_name(const Stacks& stacks, const OwnCode& own, const Function& function,
                       Grouping grouping) {
  if (grouping == Grouping::File && function.file != StringId::None) return stacks[function.file];
  const Origin origin = own.origin(function);
  if (grouping == Grouping::File && origin.kind == Origin::Kind::Own) return "[no file]";
  return grouping == Grouping::Package ? origin.package : origin.library;
}

std::vector<Group> group_code(const Selection& selection, Grouping grouping) {
  const Stacks& stacks = selection.profile.stacks;
  const OwnCode own(selection.profile);
  std::vector<Group> groups;
  std::map<std::string, uint32_t> numbers;
  std::vector<uint32_t> group_of(stacks.function_count());
  for (const CallGraph::Node& node : selection.functions) {
    const auto [entry, is_new] = numbers.try_emplace(
        group_name(stacks, own, stacks[node.function], grouping), groups.size());
    if (is_new) groups.push_back({.name = entry->first});
    group_of[index_of(node.function)] = entry->second;
    if (node.self != 0) groups[entry->second].functions.emplace_back(node.function, node.self);
  }
  const std::vector<Cost> costs =
      costs_by(StackTree(stacks, selection.weights),
               [&](StackId stack) { return group_of[index_of(stacks.innermost_function(stack))]; });
  for (size_t i = 0; i < std::min(costs.size(), groups.size()); ++i) {
    groups[i].self = costs[i].self;
    groups[i].total = costs[i].total;
  }
  return groups;
}

void add_state(std::optional<double>& sum, const Tally::Row& row, StateBit bit) {
  if (row.state.knows(bit)) sum = sum.value_or(0) + (row.state.is(bit) ? row.weight : 0);
}

// `group_of(index)` gives the group of a row, if it has one, and may add it.
template <typename GroupOf>
void sum_rows(const Selection& selection, std::vector<Group>& groups, GroupOf group_of) {
  std::map<std::pair<size_t, FunctionId>, double> selves;
  for (size_t i = 0; i < selection.rows.size(); ++i) {
    const Tally::Row& row = selection.rows[i];
    const std::optional<size_t> index = group_of(i);
    if (!index) continue;
    Group& group = groups[*index];
    group.self = group.total += row.weight;
    add_state(group.on_cpu, row, StateBit::OnCpu);
    add_state(group.holding_gil, row, StateBit::HoldsGil);
    add_state(group.waiting_for_gil, row, StateBit::WaitsForGil);
    if (row.stack != StackId::None)
      selves[{*index, selection.profile.stacks.innermost_function(row.stack)}] += row.weight;
  }
  for (const auto& [key, self] : selves) groups[key.first].functions.emplace_back(key.second, self);
}

std::vector<Group> group_entries(const Selection& selection) {
  const Profile& profile = selection.profile;
  const PlaceFinder places(profile);
  const EntryFinder finder(profile, places, selection.unfiltered.rows());
  std::vector<Group> groups;
  std::map<FunctionId, size_t> indices;
  sum_rows(selection, groups, [&](size_t row) -> std::optional<size_t> {
    const FunctionId entry = finder.entry_of(selection.whole_stacks[row]);
    if (entry == FunctionId::None) return std::nullopt;
    const auto [known, is_new] = indices.try_emplace(entry, groups.size());
    if (is_new) {
      groups.push_back(entry == kCollection
                           ? Group{std::string(kCollectionName)}
                           : Group{profile.stacks[profile.stacks[entry].name], entry});
    }
    return known->second;
  });
  return groups;
}

std::vector<Group> group_threads(const Selection& selection, Grouping grouping) {
  const Profile& profile = selection.profile;
  const Census& census = selection.census;
  std::vector<Group> groups;
  std::vector<size_t> group_of(profile.threads.size(), SIZE_MAX);
  const auto add = [&](Group group, const std::vector<ThreadId>& members) {
    for (const ThreadId thread : members) group_of[index_of(thread)] = groups.size();
    groups.push_back(std::move(group));
  };
  if (grouping == Grouping::Thread) {
    for (const auto& thread : census.threads)
      add({profile.stacks[thread.name], {}, thread.pid, thread.tid}, thread.members);
  } else {
    for (const auto& entry : census.processes)
      add({profile.stacks[entry.process.command], {}, entry.process.pid}, entry.members);
  }
  if (groups.empty() && (selection.total != 0 || profile.call_graph)) {
    throw Error("this profile doesn't tell one {} from another. {} {}.", name_of(grouping),
                leave_out("by"), name_of(grouping));
  }
  // For samples merged in from a format that doesn't say.
  const size_t unknown = groups.size();
  sum_rows(selection, groups, [&](size_t row) {
    const size_t index = std::min(group_of[index_of(selection.rows[row].thread)], unknown);
    if (index == groups.size()) groups.emplace_back();
    return index;
  });
  return groups;
}

}  // namespace

std::string_view name_of(Grouping grouping) { return kNames.at(static_cast<size_t>(grouping)); }

Grouping parse_grouping(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<Grouping>(found - kNames.begin());
  throw Error(
      "cannot group by '{}'. Choose function, entry, thread, process, file, package or library.",
      name);
}

std::vector<Group> group_by(const Selection& selection, Grouping grouping) {
  std::vector<Group> groups;
  if (grouping == Grouping::Entry) {
    groups = group_entries(selection);
  } else {
    groups = groups_code(grouping) ? group_code(selection, grouping)
                                   : group_threads(selection, grouping);
  }
  for (Group& group : groups)
    std::ranges::stable_sort(group.functions, std::greater{}, [](auto row) { return row.second; });
  std::ranges::stable_sort(groups, std::greater{}, [](const Group& group) {
    return std::tuple(group.self, group.on_cpu, group.total);
  });
  return groups;
}

}  // namespace truestack
