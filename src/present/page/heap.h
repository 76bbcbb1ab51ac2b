#pragma once

#include <vector>

#include "model/profile.h"
#include "present/page/heap_grid.h"
#include "present/page/payload.h"

namespace truestack {

// Those that a page can offer beside its time.
std::vector<Mode> heap_modes_of(const Info& info);

// All but the threads and stacks of its accounts, which are numbered with those of the samples.
void write_heap(const HeapGrid& grid, const Info& info, Payload& payload);

}  // namespace truestack
