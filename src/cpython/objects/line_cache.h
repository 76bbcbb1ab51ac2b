#pragma once

#include <optional>
#include <string>

#include "cpython/layout/locate.h"
#include "os/memory/memory.h"

namespace truestack {

// The text that a program has put into `linecache` for code that no file holds.
std::optional<std::string> read_line_cache(const Runtime& runtime, Memory& memory,
                                           const std::string& name);

}  // namespace truestack
