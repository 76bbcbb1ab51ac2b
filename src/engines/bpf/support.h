#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace truestack {

// Each gives the cause and the remedy, or nothing if all is well.
std::optional<std::string> why_no_bpf();
std::optional<std::string> why_kernel_is_unfit(std::string_view release, std::string_view version);
std::optional<Notice> why_no_kernel_names();

// For the errno of a step that failed although why_no_bpf() saw no obstacle.
std::string remedy_for_bpf(int code, bool is_of_perf);

}  // namespace truestack
