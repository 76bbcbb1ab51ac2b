#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/selection/selection.h"
#include "analysis/totals/stack_tree.h"

namespace truestack {

struct InstructionTotal {
  FrameId frame{};  // has the instruction, its opcode and its columns
  Cost cost;
};

struct LineTotal {
  StringId file{};
  int32_t line = kUnknown;
  double self = 0;
  std::optional<double> total;  // counts recursion once, which a call graph can't always do
  std::vector<InstructionTotal> instructions;  // in the order of the code
};

// Each function's lines, in the order of the source; the cost of an unknown line comes first.
// Throws Error if the profile has no line numbers at all.
std::map<FunctionId, std::vector<LineTotal>> line_totals(const Selection& selection);

}  // namespace truestack
