#pragma once

#include <cstdint>
#include <vector>

#include "analysis/totals/stack_weights.h"
#include "model/stacks.h"

namespace truestack {

// The stacks that have weight, linked from callers to callees.
class StackTree {
 public:
  StackTree(const Stacks& stacks, const StackWeights& weights);

  const Stacks& stacks() const { return stacks_; }
  double self(StackId stack) const { return nodes_[index_of(stack)].self; }
  double total(StackId stack) const { return nodes_[index_of(stack)].total; }
  StackId first_callee(StackId stack) const { return nodes_[index_of(stack)].first_callee; }
  StackId next_sibling(StackId stack) const { return nodes_[index_of(stack)].next_sibling; }

  // Calls `visit(stack, key, is_outermost)` for each stack, callers first. `key` is
  // `key_of(stack)`, a small number; `is_outermost` says that no caller has the same key. Summing
  // the totals of the outermost stacks is what counts recursion once.
  template <typename KeyOf, typename Visit>
  void walk(KeyOf key_of, Visit visit) const {
    std::vector<uint32_t> times_on_path;
    std::vector<uint32_t> path;  // not the call stack, which is too small for deep profiles
    for (StackId stack = first_callee(StackId::None); stack != StackId::None;) {
      const uint32_t key = path.emplace_back(key_of(stack));
      if (key >= times_on_path.size()) times_on_path.resize(key + 1);
      visit(stack, key, times_on_path[key]++ == 0);

      StackId next = first_callee(stack);
      for (; next == StackId::None && stack != StackId::None; stack = stacks_[stack].caller) {
        --times_on_path[path.back()];
        path.pop_back();
        next = next_sibling(stack);
      }
      stack = next;
    }
  }

 private:
  struct Node {
    double self = 0;
    double total = 0;
    StackId first_callee{};
    StackId next_sibling{};
  };

  const Stacks& stacks_;
  std::vector<Node> nodes_;
};

struct Cost {
  double self = 0;
  double total = 0;  // counts recursion once
};

// The cost of each key, where `key_of(stack)` classifies the stack's innermost frame.
template <typename KeyOf>
std::vector<Cost> costs_by(const StackTree& tree, KeyOf key_of) {
  std::vector<Cost> costs;
  tree.walk(key_of, [&](StackId stack, uint32_t key, bool is_outermost) {
    if (key >= costs.size()) costs.resize(key + 1);
    costs[key].self += tree.self(stack);
    if (is_outermost) costs[key].total += tree.total(stack);
  });
  return costs;
}

}  // namespace truestack
