#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/stacks.h"

namespace truestack {

// The second shape of a profile: totals by function and by caller-callee pair, without stacks.
// All costs are in the unit of its measure.
struct CallGraph {
  struct Node {
    FunctionId function{};
    double self = 0;
    double total = 0;  // counts recursion once
    std::optional<uint64_t> calls;
    std::optional<uint64_t> outermost_calls;  // those that are not recursive

    bool operator==(const Node&) const = default;
  };

  struct Edge {
    FrameId call_site{};
    FunctionId callee{};
    double total = 0;            // of the callee, in these calls
    std::optional<double> self;  // of the callee, in these calls
    std::optional<uint64_t> calls;
    std::optional<uint64_t> outermost_calls;

    bool operator==(const Edge&) const = default;
  };

  struct Line {
    FrameId frame{};
    double self = 0;

    bool operator==(const Line&) const = default;
  };

  double total = 0;
  std::vector<Node> nodes;  // one per function
  std::vector<Edge> edges;
  std::vector<Line> lines;

  bool operator==(const CallGraph&) const = default;
};

}  // namespace truestack
