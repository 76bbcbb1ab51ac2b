#pragma once

#include <vector>

#include "analysis/totals/stack_weights.h"
#include "model/call_graph.h"

namespace truestack {

// Self and total weight of each function that has any, largest self first. A function's total
// counts recursion once per stack.
std::vector<CallGraph::Node> function_totals(const Stacks& stacks, const StackWeights& weights);

// Largest self first, then largest total, then by name.
void sort_by_self(const Stacks& stacks, std::vector<CallGraph::Node>& nodes);

// Samples in the second shape. The edges from one function to another count a stack once, at its
// outermost such call; so with recursion, the edges into a function sum to more than its total.
// Calls are not known.
CallGraph call_graph_of(const Stacks& stacks, const StackWeights& weights);

}  // namespace truestack
