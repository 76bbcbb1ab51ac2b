#pragma once

#include <string_view>

#include "native/range_map.h"

namespace truestack {

// The two ways in which a JIT tells perf its names. Both add what is whole and skip the rest.
// Where an address was reused, its last name wins.

// /tmp/perf-PID.map
void add_perf_map(std::string_view text, Symbols& symbols);

// jit-PID.dump
void add_jit_dump(std::string_view bytes, Symbols& symbols);

}  // namespace truestack
