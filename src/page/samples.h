#pragma once

#include "analysis/selection.h"
#include "page/code_tables.h"
#include "page/payload.h"
#include "page/sample_grid.h"

namespace truestack {

// Writes the samples of `selection`, thread by thread, with their stacks, states, tasks, threads
// and processes.
void write_samples(const Selection& selection, SampleGrid grid, CodeTables& code, Payload& payload);

}  // namespace truestack
