#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace truestack {

// Each gives the cause and the remedy, or nothing if all is well.
std::optional<std::string> why_no_bpf();
std::optional<std::string> why_kernel_is_unfit(std::string_view release, std::string_view version);

}  // namespace truestack
