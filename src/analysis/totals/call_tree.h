#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/selection/selection.h"
#include "analysis/totals/stack_tree.h"

namespace truestack {

enum class Direction : uint8_t { Callees, Callers };

constexpr std::string_view name_of(Direction direction) {
  return direction == Direction::Callees ? "callees" : "callers";
}

struct TreeOptions {
  Direction direction = Direction::Callees;
  double threshold = 0.005;  // smaller shares of the total are left out
  size_t depth = 127;        // as perf's --max-stack
};

// A line of a tree, which is a list of them: each followed by those below it, largest first.
struct Branch {
  FunctionId function{};
  uint32_t depth = 0;   // 1 for a direct caller or callee
  double total = 0;     // of the samples that have the whole path from the root to here
  bool is_cut = false;  // the depth limit hides branches below it
};

// For any function, the paths by which it was reached or those that it took. Paths are counted
// from the function's outermost frame in each stack, and a function that calls itself directly is
// one step. A call graph knows only single calls, so its trees have one level.
class CallTrees {
 public:
  CallTrees(const Selection& selection, const TreeOptions& options);

  bool is_shown(double weight) const { return weight > 0 && weight >= least_; }
  std::vector<Branch> tree_of(FunctionId root) const;

 private:
  // A place in the stacks, and the weight that reaches it on the path being followed.
  struct Position {
    StackId stack{};
    double weight = 0;
  };
  struct Step {
    Branch branch;
    std::vector<Position> positions;
  };

  void index_stacks(const Selection& selection);
  void index_edges(const CallGraph& graph, const Stacks& stacks);
  std::vector<Step> steps_from(const Step& step) const;

  TreeOptions options_;
  double least_;
  Stacks paths_;  // of functions without lines; its FunctionIds are those of the profile
  std::optional<StackTree> tree_;
  std::map<FunctionId, std::vector<Position>> outermost_;
  std::map<FunctionId, std::map<FunctionId, double>> neighbours_;
};

}  // namespace truestack
