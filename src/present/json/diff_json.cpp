#include "present/json/diff_json.h"

#include <algorithm>
#include <set>

#include "present/json/report_json.h"

namespace truestack {
namespace {

constexpr std::array<std::string_view, 2> kSides{"before", "after"};

void write_change(JsonWriter& json, std::string_view key, const Change& change) {
  json.key(key).begin_object().field("before", change.before).field("after", change.after);
  json.field("change", change.difference()).field("growth", change.growth());
  json.field("noise", change.noise).field("verdict", name_of(change.verdict)).end_object();
}

void write_match(JsonWriter& json, const Comparison& comparison, const Match& match) {
  const auto [stacks, id] = comparison.latest(match);
  write_identity(json, stacks, id);
}

void write_calls(JsonWriter& json, const std::array<std::optional<uint64_t>, 2>& calls) {
  json.key("calls").begin_object();
  json.field(kSides[0], calls[0]).field(kSides[1], calls[1]).end_object();
}

void write_edge(JsonWriter& json, const Comparison& comparison, const CallChange& edge) {
  write_match(json.key("caller").begin_object(), comparison,
              comparison.functions[edge.caller].match);
  write_match(json.end_object().key("callee").begin_object(), comparison,
              comparison.functions[edge.callee].match);
  write_change(json.end_object(), "total", edge.total);
  write_calls(json, edge.calls);
}

void write_function(JsonWriter& json, const Comparison& comparison, const FunctionChange& row) {
  write_match(json, comparison, row.match);
  json.field("definitions", std::max(row.match[0].size(), row.match[1].size()));
  write_change(json, "self", row.self);
  write_change(json, "total", row.total);
  write_calls(json, row.calls);
}

}  // namespace

void write_comparison(JsonWriter& json, const Comparison& comparison, const Gate& gate,
                      const GateResult& result) {
  json.field("schema", 1).field("unit", comparison.measure.unit.name());
  json.field("evidence", name_of(comparison.evidence));
  for (size_t side = 0; side < 2; ++side) {
    write_overview(json.key(kSides.at(side)).begin_object(), *comparison.sides.at(side));
    json.end_object();
  }
  write_change(json, "total", comparison.total);

  json.key("gate");
  if (gate.is_set()) {
    json.begin_object().field("failed", result.failed());
    json.field("total_failed", result.total_failed);
    json.field("incomplete", result.is_incomplete).end_object();
  } else {
    json.null();
  }
  const std::set failed(result.failed_functions.begin(), result.failed_functions.end());
  json.key("functions").begin_array();
  for (const FunctionChange& row : comparison.functions) {
    write_function(json.begin_object(), comparison, row);
    json.field("failed", failed.contains(&row)).end_object();
  }
  json.end_array().key("edges").begin_array();
  for (const CallChange& edge : comparison.edges) {
    write_edge(json.begin_object(), comparison, edge);
    json.end_object();
  }
  json.end_array();
}

}  // namespace truestack
