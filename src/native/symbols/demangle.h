#pragma once

#include <string>
#include <string_view>

namespace truestack {

// A C++ or Rust symbol's qualified name, without return type, parameters and hash, as perf prints
// it. Any other symbol is returned as it is.
std::string demangle(std::string_view symbol);

// The name that the programmer gave. Beyond demangle, this reads Cython's symbols, and drops symbol
// versions, ABI tags and the endings of the compiler's copies and parts of a function, such as
// `.cold`.
std::string plain_name(std::string_view symbol);

}  // namespace truestack
