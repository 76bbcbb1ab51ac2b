#include "analysis/totals/function_totals.h"

#include <algorithm>
#include <tuple>

#include "analysis/totals/stack_tree.h"
#include "model/numbering.h"

namespace truestack {
namespace {

std::vector<CallGraph::Node> nodes_of(const StackTree& tree) {
  const Stacks& stacks = tree.stacks();
  const std::vector<Cost> costs =
      costs_by(tree, [&](StackId stack) { return index_of(stacks.innermost_function(stack)); });
  std::vector<CallGraph::Node> nodes;
  for (uint32_t i = 0; i < costs.size(); ++i) {
    if (costs[i].total != 0 || costs[i].self != 0)
      nodes.push_back({FunctionId{i}, costs[i].self, costs[i].total});
  }
  sort_by_self(stacks, nodes);
  return nodes;
}

std::vector<CallGraph::Edge> edges_of(const StackTree& tree) {
  const Stacks& stacks = tree.stacks();
  Numbering<FunctionId, FunctionId> pairs;
  Numbering<FrameId, FunctionId> sites;
  std::vector<CallGraph::Edge> edges;
  const auto pair_of = [&](StackId stack) {
    return pairs.number(stacks.innermost_function(stacks[stack].caller),
                        stacks.innermost_function(stack));
  };
  tree.walk(pair_of, [&](StackId stack, uint32_t, bool is_outermost) {
    if (stacks[stack].caller == StackId::None) return;
    const FrameId site = stacks[stacks[stack].caller].frame;
    const FunctionId callee = stacks.innermost_function(stack);
    const uint32_t index = sites.number(site, callee);
    if (index == edges.size()) edges.push_back({.call_site = site, .callee = callee, .self = 0.0});
    *edges[index].self += tree.self(stack);
    if (is_outermost) edges[index].total += tree.total(stack);
  });
  return edges;
}

std::vector<CallGraph::Line> lines_of(const StackTree& tree) {
  const std::vector<Cost> costs =
      costs_by(tree, [&](StackId stack) { return index_of(tree.stacks()[stack].frame); });
  std::vector<CallGraph::Line> lines;
  for (uint32_t i = 0; i < costs.size(); ++i) {
    if (costs[i].self != 0) lines.push_back({FrameId{i}, costs[i].self});
  }
  return lines;
}

}  // namespace

void sort_by_self(const Stacks& stacks, std::vector<CallGraph::Node>& nodes) {
  std::ranges::sort(nodes, {}, [&](const CallGraph::Node& node) {
    const std::string_view name = stacks[stacks[node.function].name];
    return std::tuple(-node.self, -node.total, name, node.function);
  });
}

std::vector<CallGraph::Node> function_totals(const Stacks& stacks, const StackWeights& weights) {
  return nodes_of(StackTree(stacks, weights));
}

CallGraph call_graph_of(const Stacks& stacks, const StackWeights& weights) {
  const StackTree tree(stacks, weights);
  return {weights.total(), nodes_of(tree), edges_of(tree), lines_of(tree)};
}

}  // namespace truestack
