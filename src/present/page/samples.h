#pragma once

#include "analysis/selection/selection.h"
#include "present/page/code_tables.h"
#include "present/page/heap_grid.h"
#include "present/page/payload.h"
#include "present/page/sample_grid.h"

namespace truestack {

// Writes the samples of `selection`, thread by thread, with their stacks, states, tasks, threads
// and processes; and the threads and stacks of `accounts`.
void write_samples(const Selection& selection, SampleGrid grid,
                   const std::vector<HeapGrid::Account>& accounts, CodeTables& code,
                   Payload& payload);

}  // namespace truestack
