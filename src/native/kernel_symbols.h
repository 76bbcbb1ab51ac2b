#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "native/range_map.h"

namespace truestack {

// The running kernel, in hex; empty if it doesn't say.
std::string running_kernel_build_id();

// The functions in `kallsyms`, the text of /proc/kallsyms, at the addresses of a boot in which the
// symbol `anchor` was at `anchor_address`. Modules are placed anew at each boot, so they get names
// only if the anchor hasn't moved. Empty where the kernel hides addresses from this user.
Symbols kernel_symbols(std::string_view kallsyms, std::string_view anchor, uint64_t anchor_address);

}  // namespace truestack
