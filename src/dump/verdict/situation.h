#pragma once

#include "dump/verdict/wait_graph.h"

namespace truestack {

// For a dump without a fault: follows the waits from the main thread to where they end, and then
// those of the other threads that have something to do.
DumpVerdict describe_situation(const WaitGraph& graph);

}  // namespace truestack
