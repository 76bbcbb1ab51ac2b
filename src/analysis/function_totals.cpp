#include "analysis/function_totals.h"

#include <algorithm>
#include <tuple>

namespace truestack {

std::vector<CallGraph::Node> function_totals(const Stacks& stacks, const StackWeights& weights) {
  const std::vector<double>& own = weights.by_stack();
  std::vector<double> inclusive = own;
  std::vector<uint32_t> first_child(own.size());
  std::vector<uint32_t> next_sibling(own.size());
  for (auto stack = static_cast<uint32_t>(own.size()); stack-- > 1;) {
    const uint32_t caller = index_of(stacks[StackId{stack}].caller);
    inclusive[caller] += inclusive[stack];
    next_sibling[stack] = std::exchange(first_child[caller], stack);
  }

  // One depth-first pass, without recursion: stacks may be very deep.
  std::vector<CallGraph::Node> nodes(stacks.function_count());
  std::vector<uint32_t> times_on_path(nodes.size());
  for (uint32_t stack = own.empty() ? 0 : first_child[0]; stack != 0;) {
    const FunctionId function = stacks.innermost_function(StackId{stack});
    CallGraph::Node& node = nodes[index_of(function)];
    node.function = function;
    node.self += own[stack];
    if (times_on_path[index_of(function)]++ == 0) node.total += inclusive[stack];

    uint32_t next = first_child[stack];
    for (; next == 0 && stack != 0; stack = index_of(stacks[StackId{stack}].caller)) {
      --times_on_path[index_of(stacks.innermost_function(StackId{stack}))];
      next = next_sibling[stack];
    }
    stack = next;
  }

  std::erase_if(nodes, [](const auto& node) { return node.total == 0; });
  std::ranges::sort(nodes, {}, [&](const CallGraph::Node& node) {
    const std::string_view name = stacks[stacks[node.function].name];
    return std::tuple(-node.self, -node.total, name, node.function);
  });
  return nodes;
}

}  // namespace truestack
