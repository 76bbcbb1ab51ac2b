#include "analysis/diff/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "analysis/code/markers.h"
#include "analysis/diff/weighing.h"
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
    throw Error("cannot compare {} with {}. {}.", before.mode_name(), after.mode_name(),
                give("mode", std::string(before.mode_name())));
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

struct Figure {
  Cost cost;
  Cost squares;
  std::optional<uint64_t> calls;
};

std::vector<Figure> figures_of(const Selection& selection, const StackWeights& squares,
                               const std::vector<Match>& matches, size_t side) {
  const Stacks& stacks = selection.profile.stacks;
  std::vector<uint32_t> match_of(stacks.function_count(), static_cast<uint32_t>(matches.size()));
  for (uint32_t i = 0; i < matches.size(); ++i) {
    for (const FunctionId id : matches[i].at(side)) match_of[index_of(id)] = i;
  }
  std::vector<Figure> figures(matches.size() + 1);
  const CallGraph* graph = selection.graph();
  if (graph == nullptr) {
    const auto match_at = [&](StackId stack) {
      return match_of[index_of(stacks.innermost_function(stack))];
    };
    const auto costs = costs_by(StackTree(stacks, selection.weights), match_at);
    for (size_t i = 0; i < costs.size(); ++i) figures[i].cost = costs[i];
    const auto squared = costs_by(StackTree(stacks, squares), match_at);
    for (size_t i = 0; i < squared.size(); ++i) figures[i].squares = squared[i];
    return figures;
  }
  for (const CallGraph::Node& node : graph->nodes) {
    auto& [cost, unused, calls] = figures[match_of[index_of(node.function)]];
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

// One side's recording may have lost much more than the other's.
bool differ_in_losses(const Comparison& comparison) {
  constexpr double kNotableDifference = 0.02;
  return std::abs(comparison.sides[0]->findings.coverage.loss_share -
                  comparison.sides[1]->findings.coverage.loss_share) > kNotableDifference;
}

template <typename Amount>
std::array<double, 2> excess_of(const Comparison& comparison, Amount amount) {
  if (!differ_in_losses(comparison)) return {};
  const double excess =
      std::invoke(amount, comparison.sides[0]->findings.coverage) * comparison.scales[0] -
      std::invoke(amount, comparison.sides[1]->findings.coverage) * comparison.scales[1];
  return {std::max(excess, 0.0), std::max(-excess, 0.0)};
}

// `figures` are in the order of the comparison's functions.
void judge_against_noise(Comparison& comparison, const std::array<Weighing, 2>& weighings,
                         const std::array<std::vector<Figure>, 2>& figures) {
  const auto [before_scale, after_scale] = comparison.scales;
  const auto observed = [&](const Change& change, double before_squares, double after_squares) {
    return Observed{
        {change.before, change.after},
        {before_squares * before_scale * before_scale, after_squares * after_scale * after_scale}};
  };
  Sampling& sampling = comparison.sampling;
  for (size_t side = 0; side < 2; ++side) {
    // A side without samples to judge by is taken to be as noisy as the other.
    const size_t known = weighings.at(side).quantum > 0 ? side : 1 - side;
    sampling.quanta.at(side) = weighings.at(known).quantum * comparison.scales.at(known);
    sampling.usual_quanta.at(side) =
        weighings.at(known).usual_quantum * comparison.scales.at(known);
  }
  sampling.has_exact_weights =
      is_sampled_heap(*comparison.sides[0]) && is_sampled_heap(*comparison.sides[1]);
  // The total has [missed] in it, and the functions don't.
  sampling.unseen = excess_of(comparison, &Coverage::lost);
  comparison.total = NoiseTest(sampling, 1)
                         .judge(observed(comparison.total, weighings[0].total_squares(),
                                         weighings[1].total_squares()));
  sampling.unseen = excess_of(comparison, &Coverage::unseen);

  const NoiseTest alone(sampling, 1);
  for (const auto& [member, part] : {std::pair(&FunctionChange::self, &Cost::self),
                                     std::pair(&FunctionChange::total, &Cost::total)}) {
    std::vector<Observed> all;
    size_t tests = 0;
    for (size_t i = 0; i < comparison.functions.size(); ++i) {
      all.push_back(observed(comparison.functions[i].*member, figures[0][i].squares.*part,
                             figures[1][i].squares.*part));
      tests += alone.can_tell(all.back()) ? 1 : 0;
    }
    const NoiseTest among_all(sampling, tests);
    for (size_t i = 0; i < all.size(); ++i) {
      Change& change = comparison.functions[i].*member;
      if (change.before != 0 || change.after != 0) change = among_all.judge(all[i]);
    }
  }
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
  if (differ_in_losses(comparison)) {
    comparison.warnings.emplace_back(fmt::format(
        "the recordings lost {:.1f}% and {:.1f}% of their samples, so functions look faster in "
        "one of them. Only changes that are larger than the lost time count.",
        100 * before.findings.coverage.loss_share, 100 * after.findings.coverage.loss_share));
  }
}

bool exceeds(const Change& change, double limit) {
  // Growth of exactly the limit passes, however the limit was rounded.
  return change.difference() - change.unseen > change.before * limit * (1 + 1e-12);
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
  const std::array weighings{Weighing(before), Weighing(after)};
  const std::array figures{figures_of(before, weighings[0].squares, matches, 0),
                           figures_of(after, weighings[1].squares, matches, 1)};
  const auto& [from, to] = figures;
  for (size_t i = 0; i < matches.size(); ++i) {
    comparison.functions.push_back({std::move(matches[i]),
                                    change(from[i].cost.self, to[i].cost.self),
                                    change(from[i].cost.total, to[i].cost.total),
                                    {from[i].calls, to[i].calls}});
  }
  if (weighings[0].quantum > 0 || weighings[1].quantum > 0) {
    comparison.evidence = Evidence::Sampled;
    judge_against_noise(comparison, weighings, figures);
  } else if (!is_exact(before) || !is_exact(after)) {
    comparison.evidence = Evidence::Measured;
  }
  std::ranges::stable_sort(comparison.functions, std::greater{}, [](const FunctionChange& row) {
    return std::array{std::abs(row.self.difference()), std::abs(row.total.difference())};
  });
  if (comparison.evidence == Evidence::Exact) comparison.edges = compare_edges(comparison, scales);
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
    // Time or memory without a stack is no function's. It counts in the total.
    const auto [stacks, id] = comparison.latest(row.match);
    if (!meaning_of_marker(stacks, stacks[id]).empty()) continue;
    if (gate.function && row.self.verdict == Verdict::Grew && exceeds(row.self, *gate.function) &&
        row.self.difference() >= gate.function_floor)
      result.failed_functions.push_back(&row);
  }
  return result;
}

}  // namespace truestack
