#pragma once

#include <string>
#include <string_view>

namespace truestack {

// A C++ symbol as its source spells it. Any other name is returned as it is.
std::string demangle(std::string_view symbol);

}  // namespace truestack
