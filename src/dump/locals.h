#pragma once

#include <span>

#include "cpython/objects/heap.h"
#include "dump/seen_thread.h"

namespace truestack {

// Gives the Python frames among `frames`, which are at `places`, their variables. A running thread
// is stopped meanwhile, so the number of values is limited, and inner frames come first.
void add_locals(Heap& heap, const Stacks& stacks, std::span<const FramePlace> places,
                std::span<DumpFrame> frames);

}  // namespace truestack
