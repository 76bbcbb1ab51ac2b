#include "formats/common/graph_writer.h"

#include "analysis/totals/function_totals.h"
#include "formats/common/naming.h"

namespace truestack {

void GraphWriter::finish() {
  const Info& info = source_.info;
  std::map<MeasureId, CallGraph> made;
  const auto column_of = [&](MeasureId id) -> Column {
    if (!source_.call_graph) return {info[id], made[id] = graph_of(weights_[id])};
    return {info[id], id == info.shown ? *source_.call_graph : source_.other_graphs[id]};
  };
  std::vector<Column> columns{column_of(info.shown)};
  for (const MeasureId id : info.columns()) {
    if (id != info.shown) columns.push_back(column_of(id));
  }
  write(columns);
}

CallGraph GraphWriter::graph_of(const StackWeights& all) {
  // Functions that the format can't tell apart become one first, so that totals count them once.
  Stacks& stacks = source_.stacks;
  std::vector<StackId> plain(all.by_stack().size());
  StackWeights weights;
  for (uint32_t i = 1; i < plain.size(); ++i) {
    const Stack stack = stacks[StackId{i}];
    Frame frame = stacks[stack.frame];
    frame.function = as_interpreted(stacks, frame.function);
    plain[i] = stacks.push(plain[index_of(stack.caller)], stacks.intern(frame));
    weights.add_sample({.weight = all.by_stack()[i], .stack = plain[i]});
  }
  // The total is a sum over functions here, so the empty stack needs one.
  if (!plain.empty())
    weights.add_sample({.weight = all.by_stack()[0], .stack = placeholder(stacks)});
  return call_graph_of(stacks, weights);
}

}  // namespace truestack
