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
      unfiltered(tally),
      memory(tally.memory()),
      measure(source.info.measure()),
      range(tally.range()),
      is_estimate(source.call_graph && !tally.rows().empty()),
      is_narrowed(!filter.threads.empty() || !filter.stacks.focus.empty()) {
  check_range(source, tally);
  Sieve sieve(source, filter);
  for (const Tally::Row& whole : tally.rows()) {
    unfiltered_total += whole.weight;
    if (Tally::Row row = whole; sieve.sift(row)) {
      rows.push_back(row);
      whole_stacks.push_back(whole.stack);
    }
  }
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

void Selection::keep_rows(const std::vector<bool>& is_wanted) {
  size_t kept = 0;
  weights.clear();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!is_wanted[i]) continue;
    weights.add_sample(rows[i]);
    rows[kept] = rows[i];
    whole_stacks[kept++] = whole_stacks[i];
  }
  rows.resize(kept);
  whole_stacks.resize(kept);
  total = weights.total();
  observations = weights.observations();
  functions = function_totals(profile.stacks, weights);
}

}  // namespace truestack
