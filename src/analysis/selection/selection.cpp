#include "analysis/selection/selection.h"

#include <algorithm>

#include "analysis/totals/function_totals.h"
#include "base/error.h"
#include "base/quantity.h"
#include "model/books.h"

namespace truestack {

void check_range(const Profile& profile, const Tally& tally) {
  const TimeRange& range = tally.range();
  if (range.is_everything()) return;
  if (!profile.info.has_times || profile.call_graph) {
    throw Error("this profile doesn't say when its samples were taken. {} and {}.",
                leave_out("from"), setting("to"));
  }
  const auto end = std::max(tally.last_time_ns(), profile.info.duration_ns);
  if (end && range.from_ns > *end) {
    throw Error("{} is after the end of this profile, which lasts {}.",
                setting("from", format_duration(static_cast<double>(*range.from_ns))),
                format_duration(static_cast<double>(*end)));
  }
}

Selection::Selection(Profile& source, const Tally& tally, const Filter& filter)
    : profile(source),
      memory(tally.memory()),
      measure(source.info.measure()),
      range(tally.range()),
      is_estimate(source.call_graph && !tally.rows().empty()),
      rows(tally.rows()) {
  check_range(source, tally);
  for (const Tally::Row& row : rows) unfiltered_total += row.weight;
  Sieve(source, filter).sift(rows);
  if (graph() != nullptr) {
    total = unfiltered_total = graph()->total;
    observations = source.info.quality.observations;
    functions = graph()->nodes;
    sort_by_self(source.stacks, functions);
    return;
  }
  for (Tally::Row& row : rows) {
    if (is_from_books(source.stacks, source.threads[row.thread])) row.count = 0;
    weights.add_sample(row);
  }
  total = weights.total();
  functions = function_totals(source.stacks, weights);
  if (is_estimate) {
    // A graph's total may include cost that it gives to no function.
    unfiltered_total = source.call_graph->total;
    if (filter.stacks.focus.empty()) total = unfiltered_total;
    return;
  }
  census = take_census(source, rows, memory);
  observations = weights.observations();
}

}  // namespace truestack
