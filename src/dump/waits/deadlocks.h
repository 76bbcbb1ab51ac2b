#pragma once

#include <span>
#include <vector>

#include "model/dump.h"

namespace truestack {

// The cycles of threads in which each waits, without a timeout, for what the next one holds.
std::vector<Deadlock> find_deadlocks(std::span<const DumpThread> threads);

}  // namespace truestack
