#pragma once

#include "analysis/selection/selection.h"
#include "present/page/code_tables.h"
#include "present/page/payload.h"
#include "present/page/sample_grid.h"

namespace truestack {

// Writes the samples of `selection`, thread by thread, with their stacks, states, tasks, threads
// and processes.
void write_samples(const Selection& selection, SampleGrid grid, CodeTables& code, Payload& payload);

}  // namespace truestack
