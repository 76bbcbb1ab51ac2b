#pragma once

#include <string>
#include <string_view>

namespace truestack {

// Hides the secrets in a line of source. Only strings and comments change, each byte of a secret to
// `*`, so that the line's columns stay right.
std::string mask_source_line(std::string_view line);

}  // namespace truestack
