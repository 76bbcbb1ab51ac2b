#pragma once

#include <string_view>

namespace truestack {

// A marker: native frames are missing here. The frames on either side are right.
constexpr std::string_view kGapMarker = "[gap]";

// The function of all code in anonymous memory that no JIT has announced.
constexpr std::string_view kUnnamedJitCode = "[unnamed JIT code]";

}  // namespace truestack
