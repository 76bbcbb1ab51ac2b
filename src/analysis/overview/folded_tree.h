#pragma once

#include <optional>
#include <vector>

#include "analysis/overview/overview.h"

namespace truestack {

// One top-down tree of the user's functions, in which a library is folded to the function that was
// called. It is a list of rows: each followed by those below it, largest first.
struct TreeRow {
  enum class Kind : uint8_t {
    Function,
    Call,     // from a line of the user's into a library
    Line,     // what a line of the user's did itself
    Package,  // that no code of the user's called
    Rest,     // the rows that are too small
  };

  Kind kind{};
  FunctionId function{};  // of a line, the one that has it; of a package, its first
  FrameId site{};         // the line that did all or most of it, if it is one of the user's
  uint32_t depth = 0;     // from 0
  Spent spent;
};

struct TreeLimits {
  std::optional<double> threshold;  // a share; by default the smallest from 1% that fits the rows
  size_t rows = 50;
  size_t depth = SIZE_MAX;
};

struct FoldedTree {
  std::vector<TreeRow> rows;
  double threshold = 0;
};

FoldedTree folded_tree(const Overview& overview, const TreeLimits& limits);

}  // namespace truestack
