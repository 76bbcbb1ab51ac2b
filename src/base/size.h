#pragma once

#include <cstdint>
#include <string_view>

namespace truestack {

// "500MB", "2GiB", as bytes. Throws Error.
uint64_t parse_size(std::string_view text);

}  // namespace truestack
