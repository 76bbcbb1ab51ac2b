#include "formats/transform/graph_cycles.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "model/numbering.h"

namespace truestack {
namespace {

constexpr uint32_t kAbsent = UINT32_MAX;

std::vector<uint32_t> node_positions(const Stacks& stacks, const CallGraph& graph) {
  std::vector<uint32_t> positions(stacks.function_count(), kAbsent);
  for (uint32_t i = 0; i < graph.nodes.size(); ++i)
    positions[index_of(graph.nodes[i].function)] = i;
  return positions;
}

// For each node, one node of its strongly connected component (Kosaraju's method).
std::vector<uint32_t> find_cycles(const Calls& calls) {
  const size_t size = calls.by_caller.size();
  std::vector<std::vector<uint32_t>> callers(size);
  for (uint32_t node = 0; node < size; ++node) {
    for (const Calls::Call& call : calls.by_caller[node]) callers[call.callee].push_back(node);
  }
  std::vector<uint32_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  order = calls.callees_first(order);
  std::ranges::reverse(order);

  std::vector<uint32_t> cycle_of(size, kAbsent);
  for (const uint32_t leader : order) {
    for (std::vector<uint32_t> pending{leader}; !pending.empty();) {
      const uint32_t node = pending.back();
      pending.pop_back();
      if (cycle_of[node] != kAbsent) continue;
      cycle_of[node] = leader;
      pending.insert(pending.end(), callers[node].begin(), callers[node].end());
    }
  }
  return cycle_of;
}

}  // namespace

Calls::Calls(const Stacks& stacks, const CallGraph& graph) : by_caller(graph.nodes.size()) {
  const std::vector<uint32_t> positions = node_positions(stacks, graph);
  for (const CallGraph::Edge& edge : graph.edges) {
    const uint32_t caller = positions[index_of(stacks[edge.call_site].function)];
    const uint32_t callee = positions[index_of(edge.callee)];
    if (caller != kAbsent && callee != kAbsent && caller != callee) {
      by_caller[caller].push_back({callee, &edge});
    }
  }
  for (std::vector<Call>& calls : by_caller) {
    std::ranges::sort(calls, {},
                      [](const Call& call) { return std::pair(-call.edge->total, call.edge); });
  }
}

std::vector<uint32_t> Calls::callees_first(const std::vector<uint32_t>& starts) const {
  std::vector<uint32_t> order;
  std::vector<bool> seen(by_caller.size());
  std::vector<std::pair<uint32_t, size_t>> path;  // a node, and its next call
  const auto enter = [&](uint32_t node) {
    if (!seen[node]) path.emplace_back(node, 0);
    seen[node] = true;
  };
  for (const uint32_t start : starts) {
    for (enter(start); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < by_caller[node].size()) {
        enter(by_caller[node][next++].callee);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

std::vector<uint32_t> number_cycles(const Stacks& stacks, const CallGraph& graph) {
  const std::vector<uint32_t> cycle_of = find_cycles(Calls(stacks, graph));
  std::vector<uint32_t> numbers = node_positions(stacks, graph);
  for (uint32_t& number : numbers) number = number == kAbsent ? kAbsent : cycle_of[number];
  return numbers;
}

void derive_totals(const Stacks& stacks, CallGraph& graph) {
  const Calls calls(stacks, graph);
  const std::vector<uint32_t> cycle_of = find_cycles(calls);
  std::vector<double> cycle_totals(graph.nodes.size());
  for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
    CallGraph::Node& node = graph.nodes[i];
    node.total = node.self;
    cycle_totals[cycle_of[i]] += node.self;
    for (const Calls::Call& call : calls.by_caller[i]) {
      node.total += call.edge->total;
      if (cycle_of[call.callee] != cycle_of[i]) cycle_totals[cycle_of[i]] += call.edge->total;
    }
  }
  for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
    CallGraph::Node& node = graph.nodes[i];
    node.total = std::min({node.total, cycle_totals[cycle_of[i]], graph.total});
  }

  // What one function's calls to another cost, from all call sites, can't exceed the callee's
  // total.
  const std::vector<uint32_t> positions = node_positions(stacks, graph);
  Numbering<FunctionId, FunctionId> pairs;
  std::vector<double> sums(graph.edges.size());
  const auto sum_of = [&](const CallGraph::Edge& edge) -> double& {
    return sums[pairs.number(stacks[edge.call_site].function, edge.callee)];
  };
  for (const CallGraph::Edge& edge : graph.edges) sum_of(edge) += edge.total;
  for (CallGraph::Edge& edge : graph.edges) {
    const uint32_t caller = positions[index_of(stacks[edge.call_site].function)];
    const uint32_t callee = positions[index_of(edge.callee)];
    if (caller == kAbsent || callee == kAbsent || cycle_of[caller] != cycle_of[callee]) continue;
    const double most = graph.nodes[callee].total;
    if (sum_of(edge) > most && most >= 0) edge.total = most * (edge.total / sum_of(edge));
  }
}

}  // namespace truestack
