#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/selection/selection.h"

namespace truestack {

enum class Grouping : uint8_t { Function, Thread, Process, Entry, File, Package, Library };

std::string_view name_of(Grouping grouping);

// Whether it sums functions, and not whole samples.
constexpr bool groups_code(Grouping grouping) { return grouping >= Grouping::File; }

constexpr bool needs_stacks(Grouping grouping) { return grouping >= Grouping::Entry; }

// Throws Error.
Grouping parse_grouping(std::string_view name);

struct Group {
  std::string name;  // empty for a thread or process that has none
  FunctionId entry{};
  int64_t pid = 0;
  uint64_t tid = 0;
  double self = 0;
  double total = 0;  // counts each sample once, however often its stack enters the group
  std::optional<double> on_cpu;
  std::optional<double> holding_gil;
  std::optional<double> waiting_for_gil;
  std::vector<std::pair<FunctionId, double>> functions;  // with their self, largest first
};

// Largest self first. Throws Error if the profile doesn't know threads or processes. Samples
// outside all entries are in no group of those.
std::vector<Group> group_by(const Selection& selection, Grouping grouping);

}  // namespace truestack
