#pragma once

#include <vector>

#include "analysis/stack_weights.h"
#include "profile/call_graph.h"

namespace truestack {

// Self and total weight of each function that has any, largest self first. A function's total
// counts recursion once per stack.
std::vector<CallGraph::Node> function_totals(const Stacks& stacks, const StackWeights& weights);

}  // namespace truestack
