#pragma once

#include "analysis/selection.h"
#include "base/json_writer.h"

namespace truestack {

// Each adds fields to an open object.

// `name`, `file`, `line` and `kind`.
void write_identity(JsonWriter& json, const Stacks& stacks, FunctionId id);

// What every `report --json` holds.
void write_report(JsonWriter& json, const Selection& selection);

}  // namespace truestack
