#pragma once

#include <string_view>

#include "native/elf/range_map.h"

namespace truestack {

// The two ways in which a JIT tells perf its names. Each function adds what is whole, and
// returns how many bytes that was. Where an address was reused, its last name wins.

// /tmp/perf-PID.map
size_t add_perf_map(std::string_view text, Symbols& symbols);

// jit-PID.dump
size_t add_jit_dump(std::string_view bytes, Symbols& symbols);

// What has been appended to one.
size_t add_jit_records(std::string_view bytes, Symbols& symbols);

}  // namespace truestack
