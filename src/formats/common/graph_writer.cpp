#include "formats/common/graph_writer.h"

#include "analysis/totals/function_totals.h"
#include "formats/common/naming.h"

namespace truestack {

void GraphWriter::finish() {
  if (source_.call_graph) {
    write(*source_.call_graph);
    return;
  }
  // Functions that the format can't tell apart become one first, so that totals count them once.
  Stacks& stacks = source_.stacks;
  std::vector<StackId> plain(by_stack().size());
  StackWeights weights;
  for (uint32_t i = 1; i < plain.size(); ++i) {
    const Stack stack = stacks[StackId{i}];
    Frame frame = stacks[stack.frame];
    frame.function = as_interpreted(stacks, frame.function);
    plain[i] = stacks.push(plain[index_of(stack.caller)], stacks.intern(frame));
    weights.add_sample({.weight = by_stack()[i], .stack = plain[i]});
  }
  // The total is a sum over functions here, so the empty stack needs one.
  if (!plain.empty()) weights.add_sample({.weight = by_stack()[0], .stack = placeholder(stacks)});
  write(call_graph_of(stacks, weights));
}

}  // namespace truestack
