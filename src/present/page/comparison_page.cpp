#include <algorithm>

#include "analysis/diff/weighing.h"
#include "formats/transform/estimate.h"
#include "present/json/json_values.h"
#include "present/page/code_tables.h"
#include "present/page/filter_words.h"
#include "present/page/page.h"
#include "present/text/diff_text.h"
#include "present/text/quality.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

double amount_at(const StackWeights& amounts, StackId stack) {
  return index_of(stack) < amounts.by_stack().size() ? amounts.by_stack()[index_of(stack)] : 0;
}

// The stacks of both sides in one tree, whose frames are the comparison's functions.
class JointStacks {
 public:
  explicit JointStacks(const Comparison& comparison) : comparison_(comparison) {
    Stacks& joint = profile.stacks;
    for (const FunctionChange& row : comparison.functions) {
      const auto [stacks, id] = comparison.latest(row.match);
      Function function = stacks[id];
      function.name = joint.intern(stacks[function.name]);
      function.file = joint.intern(stacks[function.file]);
      functions.push_back(joint.intern(function));
    }
    add_side(0);
    add_side(1);
  }

  Profile profile;
  std::vector<FunctionId> functions;  // for each row of the comparison
  std::array<StackWeights, 2> weights;
  std::array<StackWeights, 2> squares;
  StackWeights used;

 private:
  void add_side(size_t side) {
    const Selection& selection = *comparison_.sides.at(side);
    if (selection.graph() == nullptr) {
      add_stacks(side, selection.profile.stacks, selection.weights, Weighing(selection).squares);
      return;
    }
    Profile copy = selection.profile;
    StackWeights estimate;
    estimate_samples(copy, estimate);
    add_stacks(side, copy.stacks, estimate, {});
  }

  void add_stacks(size_t side, const Stacks& stacks, const StackWeights& source,
                  const StackWeights& squared) {
    const double scale = comparison_.scales.at(side);
    std::vector<FrameId> frames(stacks.function_count());
    for (size_t row = 0; row < functions.size(); ++row) {
      for (const FunctionId id : comparison_.functions[row].match.at(side))
        frames[index_of(id)] = profile.stacks.intern(Frame{functions[row]});
    }
    std::vector<StackId> joint(source.by_stack().size());
    for (uint32_t i = 0; i < joint.size(); ++i) {
      const StackId caller = joint[index_of(stacks[StackId{i}].caller)];
      const FrameId frame = frames[index_of(stacks.innermost_function(StackId{i}))];
      joint[i] = frame == FrameId::None ? caller : profile.stacks.push(caller, frame);
      const double amount = source.by_stack()[i] * scale;
      if (amount == 0) continue;
      weights.at(side).add_sample({.weight = amount, .stack = joint[i]});
      squares.at(side).add_sample(
          {.weight = amount_at(squared, StackId{i}) * scale * scale, .stack = joint[i]});
      used.add_sample({.stack = joint[i]});
    }
  }

  const Comparison& comparison_;
};

// The page tests each box of the flame graph, as one of a family of all stacks that could pass.
void write_noise(const Comparison& comparison, const JointStacks& joint, JsonWriter& json) {
  json.key("noise");
  if (comparison.evidence != Evidence::Sampled) {
    json.null();
    return;
  }
  const Stacks& stacks = joint.profile.stacks;
  std::vector<Observed> totals(stacks.stack_count());
  const Sampling& sampling = comparison.sampling;
  const NoiseTest alone(sampling, 1);
  size_t tests = 0;
  for (auto i = static_cast<uint32_t>(totals.size()); i-- > 1;) {
    Observed& own = totals[i];
    Observed& caller = totals[index_of(stacks[StackId{i}].caller)];
    for (size_t side = 0; side < 2; ++side) {
      caller.weights.at(side) += own.weights.at(side) +=
          amount_at(joint.weights.at(side), StackId{i});
      caller.squares.at(side) += own.squares.at(side) +=
          amount_at(joint.squares.at(side), StackId{i});
    }
    if (alone.can_tell(own)) ++tests;
  }
  write_array(json.begin_object(), "quanta", sampling.quanta);
  write_array(json, "usualQuanta", sampling.usual_quanta);
  write_array(json, "unseen", sampling.unseen);
  json.field("deviations", NoiseTest(sampling, tests).deviations()).end_object();
}

std::vector<std::string> quality_of(const Selection& side) {
  return describe_quality(side.profile.info, side.findings.coverage);
}

// "On CPU", or the column of another tool's file. Empty for all the time of threads.
std::string mode_title_of(const Selection& side) {
  if (!side.profile.column.empty()) return side.profile.column;
  return std::string(side.measure.mode == Mode::Wall ? "" : title_of(side.measure.mode));
}

void write_change(JsonWriter& json, std::string_view key, const Change& change) {
  json.key(key).begin_object().field("before", change.before).field("after", change.after);
  json.field("verdict", name_of(change.verdict)).end_object();
}

}  // namespace

void write_comparison_page(const Comparison& comparison, const std::array<std::string, 2>& names,
                           const Filter& filter, const std::vector<std::string>& verdicts,
                           OutputFile& output) {
  JointStacks joint(comparison);
  CodeTables code(joint.profile);
  Payload payload;
  const std::vector<StackId> order = code.write_tree(joint.used, payload);
  const auto add_column = [&](std::string_view name, const StackWeights& amounts) {
    std::vector<double> column;
    column.reserve(order.size());
    for (const StackId stack : order) column.push_back(amount_at(amounts, stack));
    payload.add_reals(name, column);
  };
  add_column("stackBefore", joint.weights[0]);
  add_column("stackAfter", joint.weights[1]);
  add_column("stackSquaresBefore", joint.squares[0]);
  add_column("stackSquaresAfter", joint.squares[1]);

  payload.add_unit(comparison.measure);
  payload.add_modes({comparison.measure.mode});
  std::vector<std::string> warnings = comparison.warnings;
  for (const Selection* side : comparison.sides)
    std::ranges::transform(side->profile.warnings, std::back_inserter(warnings), worded);
  write_array(payload.json(), "warnings", warnings);
  const auto is_graph = [](const Selection* side) { return side->profile.call_graph.has_value(); };
  JsonWriter& json = payload.json().field("title", names[0] + " → " + names[1]);
  json.field("isEstimate", std::ranges::any_of(comparison.sides, is_graph));
  const auto& [before, after] = comparison.sides;
  write_array(json, "filters", word_filters(filter, before->range));
  json.key("comparison").begin_object().field("sentence", describe_total(comparison));
  json.field("isEstimate", before->is_estimate || after->is_estimate);
  write_array(json, "modeTitles", std::array{mode_title_of(*before), mode_title_of(*after)});
  json.field("evidence", name_of(comparison.evidence));
  write_array(json, "gate", verdicts);
  write_array(json, "qualityBefore", quality_of(*before));
  write_array(json, "qualityAfter", quality_of(*after));
  write_change(json, "total", comparison.total);
  write_noise(comparison, joint, json);
  json.key("functions").begin_array();
  for (size_t i = 0; i < comparison.functions.size(); ++i) {
    json.begin_object().field("fn", code.number(joint.functions[i]));
    write_change(json, "self", comparison.functions[i].self);
    write_change(json, "total", comparison.functions[i].total);
    json.end_object();
  }
  json.end_array().end_object();
  code.write(payload);
  payload.write_page(output);
}

}  // namespace truestack
