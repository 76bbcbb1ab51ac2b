#pragma once

#include "analysis/selection/selection.h"
#include "base/json_writer.h"

namespace truestack {

// Adds `findings`, `tasks`, `loops`, `stalls`, `blocking_calls`, `gil`, `runnable` and `gc` to an
// open object.
void write_findings(JsonWriter& json, const Selection& selection);

}  // namespace truestack
