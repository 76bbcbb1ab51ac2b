#pragma once

#include "dump/verdict/verdicts.h"
#include "dump/verdict/wait_graph.h"

namespace truestack {

// Nothing unless the dump is of a core with a fatal signal.
std::optional<DumpVerdict> verdict_on_signal(const WaitGraph& graph);

// The waits that will never end, in the order of their kinds.
std::vector<DumpVerdict> find_faults(const WaitGraph& graph, const HasRested& has_rested);

}  // namespace truestack
