#include "analysis/selection/stack_filter.h"

#include <algorithm>

#include "analysis/code/origin.h"
#include "analysis/code/pattern.h"

namespace truestack {

void StackFilter::apply(Stacks& stacks, std::vector<Tally::Row>& rows) const {
  if (is_empty()) return;
  std::vector<bool> is_focus(stacks.function_count());
  std::vector<bool> is_hidden(stacks.function_count());
  for (uint32_t i = 1; i < stacks.function_count(); ++i) {
    const Function& function = stacks[FunctionId{i}];
    const auto fits = [&](const std::string& pattern) {
      return matches(pattern, stacks, function);
    };
    is_focus[i] = std::ranges::any_of(focus, fits);
    is_hidden[i] = std::ranges::any_of(hide, fits) ||
                   (fold_libraries && origin_of(stacks, function).is_library());
  }

  std::vector<bool> is_kept(stacks.stack_count(), focus.empty());
  std::vector<StackId> shortened(stacks.stack_count());
  for (uint32_t i = 1; i < shortened.size(); ++i) {
    const auto [caller, frame] = stacks[StackId{i}];
    const uint32_t function = index_of(stacks[frame].function);
    const StackId outer = shortened[index_of(caller)];
    is_kept[i] = is_kept[index_of(caller)] || is_focus[function];
    shortened[i] = is_hidden[function] ? outer : stacks.push(outer, frame);
  }

  std::erase_if(rows, [&](const Tally::Row& row) { return !is_kept[index_of(row.stack)]; });
  for (Tally::Row& row : rows) {
    if (row.stack == StackId::None) continue;
    row.stack = shortened[index_of(row.stack)];
    if (row.stack == StackId::None) row.stack = stacks.push({}, stacks.marker(kHiddenMarker));
  }
}

bool matches_any(std::string_view pattern, const Stacks& stacks) {
  for (uint32_t i = 1; i < stacks.function_count(); ++i) {
    if (matches(pattern, stacks, stacks[FunctionId{i}])) return true;
  }
  return false;
}

}  // namespace truestack
