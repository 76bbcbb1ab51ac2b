#pragma once

#include <cstdint>
#include <vector>

#include "model/call_graph.h"

namespace truestack {

// A CallGraph's calls between different functions, by position in `nodes`, costliest first.
struct Calls {
  struct Call {
    uint32_t callee;
    const CallGraph::Edge* edge;
  };

  Calls(const Stacks& stacks, const CallGraph& graph);

  // Every node after all that it reaches, except along calls that close a cycle. The search starts
  // from each of `starts` in turn.
  std::vector<uint32_t> callees_first(const std::vector<uint32_t>& starts) const;

  std::vector<std::vector<Call>> by_caller;
};

// By FunctionId: equal numbers for functions that call each other, directly or not.
std::vector<uint32_t> number_cycles(const Stacks& stacks, const CallGraph& graph);

// For formats that give only self costs and the costs of calls, which recursion counts many times.
// Sets each node's total, and bounds each edge by it. Totals are exact, except that functions that
// call each other in a cycle get an upper bound, at most the cost of the cycle as a whole.
void derive_totals(const Stacks& stacks, CallGraph& graph);

}  // namespace truestack
