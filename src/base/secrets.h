#pragma once

// Hides passwords and tokens, which are known by the name that they are given or by their place in
// a URL. A secret with neither, such as the value of `-p`, can't be told from other text.

#include <string>
#include <string_view>
#include <vector>

namespace truestack {

// Each secret becomes `***`, so that not even its length shows.
std::vector<std::string> mask_arguments(std::vector<std::string> arguments);

// Only string literals change, each byte to `*`, so that the line's columns stay right.
std::string mask_source_line(std::string line);

}  // namespace truestack
