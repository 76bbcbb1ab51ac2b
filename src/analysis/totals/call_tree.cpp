#include "analysis/totals/call_tree.h"

#include <algorithm>

namespace truestack {

CallTrees::CallTrees(const Selection& selection, const TreeOptions& options)
    // Rounding must not hide a branch that is exactly at the threshold.
    : options_(options), least_(selection.total * options.threshold * (1 - 1e-12)) {
  if (const CallGraph* graph = selection.graph()) {
    index_edges(*graph, selection.profile.stacks);
  } else {
    index_stacks(selection);
  }
}

void CallTrees::index_stacks(const Selection& selection) {
  const Stacks& stacks = selection.profile.stacks;
  const std::vector<double>& by_stack = selection.weights.by_stack();
  std::vector<StackId> path_of(by_stack.size());
  StackWeights weights;
  for (uint32_t i = 1; i < by_stack.size(); ++i) {
    const StackId outer = path_of[index_of(stacks[StackId{i}].caller)];
    const FrameId frame = paths_.intern(Frame{.function = stacks.innermost_function(StackId{i})});
    path_of[i] = paths_[outer].frame == frame ? outer : paths_.push(outer, frame);
    weights.add_sample({.weight = by_stack[i], .stack = path_of[i]});
  }
  const StackTree& tree = tree_.emplace(paths_, weights);
  tree.walk([&](StackId path) { return index_of(paths_.innermost_function(path)); },
            [&](StackId path, uint32_t function, bool is_outermost) {
              if (is_outermost)
                outermost_[FunctionId{function}].push_back({path, tree.total(path)});
            });
}

void CallTrees::index_edges(const CallGraph& graph, const Stacks& stacks) {
  for (const CallGraph::Edge& edge : graph.edges) {
    const FunctionId caller = stacks[edge.call_site].function;
    if (caller == edge.callee) continue;
    (options_.direction == Direction::Callees ? neighbours_[caller][edge.callee]
                                              : neighbours_[edge.callee][caller]) += edge.total;
  }
  // Some formats count a call again at each level of a recursion.
  std::map<FunctionId, double> totals;
  for (const CallGraph::Node& node : graph.nodes) totals[node.function] = node.total;
  for (auto& [function, neighbours] : neighbours_) {
    for (auto& [neighbour, weight] : neighbours)
      weight = std::min({weight, totals[function], totals[neighbour]});
  }
}

// Smallest first.
std::vector<CallTrees::Step> CallTrees::steps_from(const Step& step) const {
  std::map<FunctionId, Step> by_function;
  const auto reach = [&](StackId stack, double weight) {
    Step& next = by_function[paths_.innermost_function(stack)];
    next.branch.total += weight;
    next.positions.push_back({stack, weight});
  };
  for (const auto& [stack, weight] : step.positions) {
    if (options_.direction == Direction::Callers) {
      if (paths_[stack].caller != StackId::None) reach(paths_[stack].caller, weight);
      continue;
    }
    for (StackId callee = tree_->first_callee(stack); callee != StackId::None;
         callee = tree_->next_sibling(callee))
      reach(callee, tree_->total(callee));
  }
  if (const auto found = neighbours_.find(step.branch.function);
      found != neighbours_.end() && step.branch.depth == 0) {
    for (const auto& [function, weight] : found->second)
      by_function[function].branch.total = weight;
  }

  std::vector<Step> steps;
  for (auto& [function, next] : by_function) {
    next.branch.function = function;
    next.branch.depth = step.branch.depth + 1;
    if (is_shown(next.branch.total)) steps.push_back(std::move(next));
  }
  std::ranges::stable_sort(steps, {}, [](const Step& next) { return next.branch.total; });
  return steps;
}

std::vector<Branch> CallTrees::tree_of(FunctionId root) const {
  Step start{.branch = {root}};
  if (const auto found = outermost_.find(root); found != outermost_.end())
    start.positions = found->second;

  std::vector<Branch> branches;
  for (std::vector<Step> pending = steps_from(start); !pending.empty();) {
    std::vector<Step> next = steps_from(pending.back());
    Branch& branch = branches.emplace_back(pending.back().branch);
    pending.pop_back();
    branch.is_cut = branch.depth >= options_.depth && !next.empty();
    if (!branch.is_cut) std::ranges::move(next, std::back_inserter(pending));
  }
  return branches;
}

}  // namespace truestack
