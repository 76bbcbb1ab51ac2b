#pragma once

#include "analysis/overview/folded_tree.h"
#include "analysis/totals/call_tree.h"
#include "analysis/totals/groups.h"
#include "base/json_writer.h"
#include "source/source_files.h"

namespace truestack {

// Each adds fields to an open object.

// `name`, `file`, `line` and `kind`: at `line`, or else where the function is defined.
void write_identity(JsonWriter& json, const Stacks& stacks, FunctionId id,
                    std::optional<int32_t> line = std::nullopt);

// The format, measure, totals and quality.
void write_overview(JsonWriter& json, const Selection& selection);

// What every `report --json` holds.
void write_report(JsonWriter& json, const Selection& selection);

void write_groups(JsonWriter& json, const Selection& selection, Grouping grouping);
void write_graph(JsonWriter& json, const Selection& selection, const TreeOptions& options);
void write_tree(JsonWriter& json, const Selection& selection, const TreeLimits& limits);
void write_lines(JsonWriter& json, const Selection& selection, SourceFiles& sources);

}  // namespace truestack
