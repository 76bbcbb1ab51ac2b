#pragma once

#include "analysis/selection/selection.h"
#include "base/json_writer.h"
#include "present/page/code_tables.h"
#include "present/page/page.h"

namespace truestack {

// Writes the findings, and the rest of what a report's first screen says.
void write_answer(const Selection& selection, const PageOptions& options, CodeTables& code,
                  JsonWriter& json);

}  // namespace truestack
