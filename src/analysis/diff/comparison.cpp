#include "analysis/diff/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/totals/stack_tree.h"
#include "base/error.h"
#include "base/quantity.h"

namespace truestack {
namespace {

// Sets the comparison's unit, and returns the factor that takes each side to it.
std::array<double, 2> choose_unit(Comparison& comparison, bool as_shares) {
  const Measure& before = comparison.sides[0]->measure;
  const Measure& after = comparison.sides[1]->measure;
  const bool are_times = before.nanoseconds() && after.nanoseconds();
  if (!are_times && before.unit != after.unit && !as_shares) {
    const bool lacks_rate = (before.unit.is_samples() && after.nanoseconds()) ||
                            (after.unit.is_samples() && before.nanoseconds());
    throw Error(
        "cannot compare {} with {}{}. Make both profiles the same way, or {} to compare "
        "each function's share.",
        before.unit.name(), after.unit.name(), lacks_rate ? " without the sampling rate" : "",
        give("shares"));
  }
  if (before.is_rival_of(after) && !as_shares)
    throw Error("cannot compare {} with {}. {}.", before.name, after.name,
                give("mode", before.name));
  if (as_shares) {
    if (comparison.sides[0]->total <= 0 || comparison.sides[1]->total <= 0)
      throw Error("an empty profile has no shares. {}.", leave_out("shares"));
    comparison.measure = {Unit("percent")};
    return {100 / comparison.sides[0]->total, 100 / comparison.sides[1]->total};
  }
  if (before.unit == after.unit && before.nanoseconds() == after.nanoseconds()) {
    comparison.measure = before;
  } else if (are_times) {
    comparison.measure = {Unit("microseconds")};
    return {*before.nanoseconds() / kMicrosecond, *after.nanoseconds() / kMicrosecond};
  } else {
    comparison.measure = {before.unit};
    comparison.warnings.emplace_back(
        "only one of the profiles states its sampling rate. The comparison assumes the same for "
        "both.");
  }
  return {1, 1};
}

bool is_exact(const Selection& side) {
  const Unit& unit = side.measure.unit;
  return unit.is_exact() || (side.profile.call_graph && !unit.nanoseconds() && !unit.is_samples() &&
                             !unit.is_percent());
}

// The weight of one sample, or 0 if not known. Where weights vary, this is the size of
// the equal samples that would have the same variance.
double quantum_of(const Selection& side) {
  if (is_exact(side)) return 0;
  if (side.measure.unit.is_samples()) return 1;
  if (side.profile.call_graph) {
    const uint64_t observations = side.profile.info.quality.observations.value_or(0);
    if (observations == 0 || side.unfiltered_total <= 0) return 0;
    return side.unfiltered_total / static_cast<double>(observations);
  }
  double squares = 0;
  for (const Tally::Row& row : side.rows) squares += row.squares;
  return side.total > 0 && squares > 0 ? squares / side.total : 0;
}

struct Figure {
  Cost cost;
  std::optional<uint64_t> calls;
};

std::vector<Figure> figures_of(const Selection& selection, const std::vector<Match>& matches,
                               size_t side) {
  const Stacks& stacks = selection.profile.stacks;
  std::vector<uint32_t> match_of(stacks.function_count(), static_cast<uint32_t>(matches.size()));
  for (uint32_t i = 0; i < matches.size(); ++i) {
    for (const FunctionId id : matches[i].at(side)) match_of[index_of(id)] = i;
  }
  std::vector<Figure> figures(matches.size() + 1);
  const CallGraph* graph = selection.graph();
  if (graph == nullptr) {
    const auto costs = costs_by(StackTree(stacks, selection.weights), [&](StackId stack) {
      return match_of[index_of(stacks.innermost_function(stack))];
    });
    for (size_t i = 0; i < costs.size(); ++i) figures[i].cost = costs[i];
    return figures;
  }
  for (const CallGraph::Node& node : graph->nodes) {
    auto& [cost, calls] = figures[match_of[index_of(node.function)]];
    cost = {cost.self + node.self, cost.total + node.total};
    if (node.calls) calls = calls.value_or(0) + *node.calls;
  }
  // Namesakes that share a row may call one another.
  for (const CallGraph::Edge& edge : graph->edges) {
    const FunctionId caller = stacks[edge.call_site].function;
    const uint32_t match = match_of[index_of(caller)];
    Cost& cost = figures[match].cost;
    if (caller != edge.callee && match == match_of[index_of(edge.callee)])
      cost.total = std::max(cost.self, cost.total - edge.total);
  }
  return figures;
}

std::vector<CallChange> compare_edges(const Comparison& comparison,
                                      const std::array<double, 2>& scales) {
  struct Sums {
    std::array<double, 2> totals{};
    std::array<std::optional<uint64_t>, 2> calls;
  };
  std::map<std::pair<size_t, size_t>, Sums> pairs;
  for (size_t side = 0; side < 2; ++side) {
    const Selection& selection = *comparison.sides.at(side);
    if (selection.graph() == nullptr) return {};
    std::map<FunctionId, size_t> rows;
    for (size_t row = 0; row < comparison.functions.size(); ++row) {
      for (const FunctionId id : comparison.functions[row].match.at(side)) rows[id] = row;
    }
    for (const CallGraph::Edge& edge : selection.graph()->edges) {
      const auto caller = rows.find(selection.profile.stacks[edge.call_site].function);
      const auto callee = rows.find(edge.callee);
      if (caller == rows.end() || callee == rows.end()) continue;
      Sums& sums = pairs[{caller->second, callee->second}];
      sums.totals.at(side) += edge.total * scales.at(side);
      if (edge.calls) sums.calls.at(side) = sums.calls.at(side).value_or(0) + *edge.calls;
    }
  }
  std::vector<CallChange> edges;
  edges.reserve(pairs.size());
  for (const auto& [rows, sums] : pairs) {
    edges.push_back(
        {rows.first, rows.second, exact_change(sums.totals[0], sums.totals[1]), sums.calls});
  }
  std::ranges::stable_sort(edges, std::greater{}, [](const CallChange& edge) {
    return std::abs(edge.total.difference());
  });
  return edges;
}

void judge_against_noise(Comparison& comparison, double before_quantum, double after_quantum) {
  comparison.quanta = {before_quantum, after_quantum};
  const NoiseTest alone(before_quantum, after_quantum, 1);
  comparison.total = alone.judge(comparison.total.before, comparison.total.after);
  for (const auto member : {&FunctionChange::self, &FunctionChange::total}) {
    size_t tests = 0;
    for (const FunctionChange& row : comparison.functions)
      tests += alone.can_tell((row.*member).before, (row.*member).after) ? 1 : 0;
    const NoiseTest among_all(before_quantum, after_quantum, tests);
    for (FunctionChange& row : comparison.functions) {
      Change& change = row.*member;
      if (change.before != 0 || change.after != 0)
        change = among_all.judge(change.before, change.after);
    }
  }
}

double lost_share(const Selection& side) {
  const Quality& quality = side.profile.info.quality;
  const auto lost = static_cast<double>(quality.lost.value_or(0));
  const auto made = static_cast<double>(quality.observations.value_or(0));
  return lost > 0 && made > 0 ? lost / (lost + made) : 0;
}

// A format without thread states doesn't say which samples were kept.
bool knows_mode(const Selection& side) {
  return side.measure.mode != Mode::Wall ||
         std::ranges::any_of(side.rows, [](const auto& row) { return row.state.known != 0; });
}

bool differ_in_mode(const Comparison& comparison) {
  const auto [before, after] = comparison.sides;
  return before->measure.mode != after->measure.mode && knows_mode(*before) && knows_mode(*after);
}

std::string python_versions(const Profile& profile) {
  std::set<std::string_view> versions;
  for (uint32_t i = 1; i < profile.processes.size(); ++i)
    versions.insert(profile.stacks[profile.processes[ProcessId{i}].python_version]);
  versions.erase("");
  std::string text;
  for (const std::string_view version : versions)
    text += fmt::format("{}{}", text.empty() ? "" : " and ", version);
  return text;
}

void warn_of_unlike_recordings(Comparison& comparison) {
  const Selection& before = *comparison.sides[0];
  const Selection& after = *comparison.sides[1];
  if (differ_in_mode(comparison)) {
    comparison.warnings.emplace_back(fmt::format(
        "this compares {} samples with {} samples. Give --mode, or record both the same way.",
        name_of(before.measure.mode), name_of(after.measure.mode)));
  }
  const std::array versions{python_versions(before.profile), python_versions(after.profile)};
  if (before.measure.unit.is_opcodes() && after.measure.unit.is_opcodes() && !versions[0].empty() &&
      !versions[1].empty() && versions[0] != versions[1]) {
    comparison.warnings.emplace_back(fmt::format(
        "the counts come from different Python versions, {} before and {} after, and those run "
        "different bytecode. Count both with the same version.",
        versions[0], versions[1]));
  }
  if (std::abs(lost_share(before) - lost_share(after)) > 0.01) {
    comparison.warnings.emplace_back(fmt::format(
        "the recordings lost {:.1f}% and {:.1f}% of their samples, and their times are that much "
        "too low.",
        100 * lost_share(before), 100 * lost_share(after)));
  }
}

bool exceeds(const Change& change, double limit) {
  // Growth of exactly the limit passes, however the limit was rounded.
  return change.difference() > change.before * limit * (1 + 1e-12);
}

}  // namespace

std::string_view name_of(Evidence evidence) {
  constexpr std::array<std::string_view, 3> kNames{"exact", "sampled", "measured"};
  return kNames.at(static_cast<size_t>(evidence));
}

Comparison compare(const Selection& before, const Selection& after, bool as_shares) {
  Comparison comparison{.sides = {&before, &after}};
  if (before.measure.is_task_time() != after.measure.is_task_time() && differ_in_mode(comparison)) {
    throw Error("cannot compare task time with thread time. {}, or record both the same way.",
                give("mode", "tasks"));
  }
  const std::array<double, 2> scales = choose_unit(comparison, as_shares);
  comparison.scales = scales;
  comparison.measure.mode =
      before.measure.is_task_time() && after.measure.is_task_time() ? Mode::Tasks : Mode::Wall;
  const auto change = [&](double from, double to) {
    return exact_change(from * scales[0], to * scales[1]);
  };
  warn_of_unlike_recordings(comparison);
  comparison.total = change(before.total, after.total);

  std::vector<Match> matches = match_functions(before, after);
  const std::vector<Figure> from = figures_of(before, matches, 0);
  const std::vector<Figure> to = figures_of(after, matches, 1);
  for (size_t i = 0; i < matches.size(); ++i) {
    comparison.functions.push_back({std::move(matches[i]),
                                    change(from[i].cost.self, to[i].cost.self),
                                    change(from[i].cost.total, to[i].cost.total),
                                    {from[i].calls, to[i].calls}});
  }
  std::ranges::stable_sort(comparison.functions, std::greater{}, [](const FunctionChange& row) {
    return std::array{std::abs(row.self.difference()), std::abs(row.total.difference())};
  });

  // A side without samples to judge by is taken to be as noisy as the other.
  const double before_quantum = quantum_of(before) * scales[0];
  const double after_quantum = quantum_of(after) * scales[1];
  if (before_quantum > 0 || after_quantum > 0) {
    comparison.evidence = Evidence::Sampled;
    judge_against_noise(comparison, before_quantum > 0 ? before_quantum : after_quantum,
                        after_quantum > 0 ? after_quantum : before_quantum);
  } else if (!is_exact(before) || !is_exact(after)) {
    comparison.evidence = Evidence::Measured;
  } else {
    comparison.edges = compare_edges(comparison, scales);
  }
  return comparison;
}

GateResult check_gate(const Comparison& comparison, const Gate& gate) {
  if (gate.is_set() && differ_in_mode(comparison)) {
    throw Error("a gate needs profiles of one mode. Give {}, or record both the same way.",
                setting("mode"));
  }
  if (gate.total && comparison.measure.unit.is_percent()) {
    throw Error(
        "percentages always total 100, so {} has nothing to check. Compare amounts, or use {}.",
        setting("fail-above"), setting("fail-function-above"));
  }
  GateResult result{.is_incomplete = gate.is_set() && comparison.is_incomplete()};
  if (gate.total && exceeds(comparison.total, *gate.total)) {
    result.total_failed = comparison.total.verdict == Verdict::Grew;
    result.total_undecided = !result.total_failed && comparison.total.verdict != Verdict::Same;
  }
  for (const FunctionChange& row : comparison.functions) {
    if (gate.function && row.self.verdict == Verdict::Grew && exceeds(row.self, *gate.function) &&
        row.self.difference() >= gate.function_floor)
      result.failed_functions.push_back(&row);
  }
  return result;
}

}  // namespace truestack
