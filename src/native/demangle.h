#pragma once

#include <string>
#include <string_view>

namespace truestack {

// A C++ symbol's qualified name, without return type and parameters, as perf prints it.
// Any other symbol is returned as it is.
std::string demangle(std::string_view symbol);

}  // namespace truestack
