#pragma once

#include "analysis/diff/comparison.h"
#include "base/json_writer.h"

namespace truestack {

// Adds the fields of `diff --json` to an open object.
void write_comparison(JsonWriter& json, const Comparison& comparison, const Gate& gate,
                      const GateResult& result);

}  // namespace truestack
