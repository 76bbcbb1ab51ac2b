#include "present/json/diff_json.h"

#include <algorithm>
#include <set>

#include "present/json/json_values.h"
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

  write_optional(
      json, "gate", gate.is_set() ? std::optional(result) : std::nullopt,
      [&](const GateResult& verdict) {
        json.field("failed", verdict.failed()).field("total_failed", verdict.total_failed);
        json.field("incomplete", verdict.is_incomplete);
      });

  const std::set failed(result.failed_functions.begin(), result.failed_functions.end());
  write_objects(json, "functions", comparison.functions, [&](const FunctionChange& row) {
    write_match(json, comparison, row.match);
    json.field("definitions", std::max(row.match[0].size(), row.match[1].size()));
    write_change(json, "self", row.self);
    write_change(json, "total", row.total);
    write_calls(json, row.calls);
    json.field("failed", failed.contains(&row));
  });
  write_objects(json, "edges", comparison.edges, [&](const CallChange& edge) {
    for (const auto& [key, row] : {std::pair("caller", edge.caller), {"callee", edge.callee}}) {
      write_match(json.key(key).begin_object(), comparison, comparison.functions[row].match);
      json.end_object();
    }
    write_change(json, "total", edge.total);
    write_calls(json, edge.calls);
  });
}

}  // namespace truestack
