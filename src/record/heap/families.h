#pragma once

#include <span>

#include "record/heap/program_heap.h"

namespace truestack {

// Has the pages that forks share count once. The eldest of a family counts all but those that
// another has to itself. `heaps` has the eldest first. It takes milliseconds for each gigabyte.
void share_among_families(std::span<const std::unique_ptr<ProgramHeap>> heaps);

}  // namespace truestack
