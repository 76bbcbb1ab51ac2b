#include "analysis/selection.h"

#include "analysis/function_totals.h"

namespace truestack {

Selection::Selection(Profile& source, const Tally& tally, const Filter& filter)
    : profile(source),
      memory(tally.memory()),
      mode(filter.mode == Mode::Wall ? source.info.mode : filter.mode) {
  if (source.call_graph) {
    total = source.call_graph->total;
    functions = source.call_graph->nodes;
    sort_by_self(source.stacks, functions);
    return;
  }
  for (const Tally::Row& row : tally.rows()) {
    if (!mode_keeps(filter.mode, row.state)) continue;
    rows.push_back(row);
    weights.add_sample(row.as_sample());
  }
  census = take_census(source, rows, memory);
  total = weights.total();
  observations = weights.observations();
  functions = function_totals(source.stacks, weights);
}

}  // namespace truestack
