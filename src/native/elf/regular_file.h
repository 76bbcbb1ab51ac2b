#pragma once

#include <optional>
#include <string>

#include "os/io/descriptor.h"

namespace truestack {

// Paths come from profiles, and opening a device or a pipe may block or have effects.
Descriptor open_regular_file(const std::string& path);

// Shorter if the file is.
std::string read_part(const Descriptor& file, uint64_t offset, size_t size);

// Nothing if it can't be read, or is larger than any table of symbols.
std::optional<std::string> read_regular_file(const std::string& path);

}  // namespace truestack
