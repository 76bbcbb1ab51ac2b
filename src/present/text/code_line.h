#pragma once

#include <string>
#include <string_view>

namespace truestack {

// A line of printable source and the function that it calls, in `width` columns, as in
// `table.apply(…) → DataFrame.apply`. The call is kept before its arguments and its target are.
std::string fit_code(std::string_view code, std::string_view callee, size_t width);

}  // namespace truestack
