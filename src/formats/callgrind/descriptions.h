#pragma once

#include <string_view>

// `desc:` lines of ours, for what the format has no field for.
namespace truestack::callgrind {

constexpr std::string_view kPeriod = "Period in nanoseconds:";
constexpr std::string_view kMode = "Mode:";
constexpr std::string_view kUnit = "Event and its unit:";
constexpr std::string_view kUncounted = "Calls: not counted; each stands as 1";

// A comment after `fn=`. With recursion, the costs of calls don't tell a function's total.
constexpr std::string_view kTotal = "# inclusive:";

}  // namespace truestack::callgrind
