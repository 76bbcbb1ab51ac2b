#include "analysis/selection/selection.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/code/pattern.h"
#include "analysis/code/plumbing.h"
#include "analysis/totals/function_totals.h"
#include "base/error.h"
#include "base/quantity.h"

namespace truestack {
namespace {

using Rows = std::vector<Tally::Row>;

void check_range(const Profile& profile, const Tally& tally) {
  const TimeRange& range = tally.range();
  if (range.is_everything()) return;
  if (!profile.info.has_times || profile.call_graph)
    throw Error("this profile doesn't say when its samples were taken. Leave out --from and --to.");
  const auto end = std::max(tally.last_time_ns(), profile.info.duration_ns);
  if (end && range.from_ns > *end) {
    throw Error(fmt::format("--from {} is after the end of this profile, which lasts {}.",
                            format_duration(static_cast<double>(*range.from_ns)),
                            format_duration(static_cast<double>(*end))));
  }
}

// Keeps the threads that fit any of `wanted`, each of which must fit one.
template <typename Fits>
void keep_threads(const Profile& profile, std::string_view noun,
                  const std::vector<std::string>& wanted, Fits fits, Rows& rows) {
  if (wanted.empty()) return;
  if (profile.threads.size() == 1 || profile.call_graph) {
    throw Error(
        fmt::format("this profile doesn't tell one {0} from another. Leave out --{0}.", noun));
  }
  std::vector<bool> is_kept(profile.threads.size());
  for (const std::string& pattern : wanted) {
    bool found = false;
    for (uint32_t i = 1; i < is_kept.size(); ++i) {
      if (fits(pattern, profile.threads[ThreadId{i}])) is_kept[i] = found = true;
    }
    if (!found) {
      throw Error(fmt::format("this profile has no {0} '{1}'. 'report --by {0}' lists them.", noun,
                              pattern));
    }
  }
  std::erase_if(rows, [&](const auto& row) { return !is_kept[index_of(row.thread)]; });
}

}  // namespace

void keep_threads(const Profile& profile, const Filter& filter, Rows& rows) {
  const auto is_thread = [&](const std::string& pattern, const Thread& thread) {
    return (thread.tid != 0 && pattern == std::to_string(thread.tid)) ||
           (thread.is_main && pattern == "main") || matches(pattern, profile.stacks[thread.name]);
  };
  const auto is_process = [&](const std::string& pid, const Thread& thread) {
    return pid == std::to_string(profile.processes[thread.process].pid);
  };
  keep_threads(profile, "thread", filter.threads, is_thread, rows);
  keep_threads(profile, "process", filter.processes, is_process, rows);
}

Selection::Selection(Profile& source, const Tally& tally, const Filter& filter, Unit weight_unit)
    : profile(source),
      memory(tally.memory()),
      unit(std::move(weight_unit)),
      range(tally.range()),
      mode(source.info.mode),
      is_estimate(source.call_graph && !tally.rows().empty()),
      rows(tally.rows()) {
  unit.is_task_time = mode == Mode::Tasks;
  check_range(source, tally);
  for (const Tally::Row& row : rows) unfiltered_total += row.weight;
  keep_threads(source, filter, rows);
  if (graph() != nullptr) {
    total = unfiltered_total = graph()->total;
    observations = source.info.quality.observations;
    functions = graph()->nodes;
    sort_by_self(source.stacks, functions);
    return;
  }
  filter.stacks.apply(source.stacks, rows);
  if (!filter.stacks.show_plumbing && has_plumbing(source)) {
    PlumbingFolder folder(source.stacks);
    for (Tally::Row& row : rows) row.stack = folder.fold(row.stack);
  }
  for (const Tally::Row& row : rows) weights.add_sample(row.as_sample());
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
