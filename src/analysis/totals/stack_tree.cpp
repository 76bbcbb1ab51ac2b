#include "analysis/totals/stack_tree.h"

#include <algorithm>
#include <utility>

namespace truestack {

StackTree::StackTree(const Stacks& stacks, const StackWeights& weights)
    : stacks_(stacks), nodes_(std::max<size_t>(weights.by_stack().size(), 1)) {
  for (auto index = static_cast<uint32_t>(weights.by_stack().size()); index-- > 0;) {
    Node& node = nodes_[index];
    node.self = weights.by_stack()[index];
    node.total += node.self;
    if (index == 0 || (node.self == 0 && node.first_callee == StackId::None)) continue;
    Node& caller = nodes_[index_of(stacks[StackId{index}].caller)];
    caller.total += node.total;
    node.next_sibling = std::exchange(caller.first_callee, StackId{index});
  }
}

}  // namespace truestack
