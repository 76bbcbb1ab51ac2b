#pragma once

#include <cstdint>
#include <string_view>

#include "native/elf/range_map.h"

namespace truestack {

// By its build id in hex or, if that is empty, by its release as `uname -r` prints it.
bool is_running_kernel(std::string_view build_id, std::string_view release);

// The functions in `kallsyms`, the text of /proc/kallsyms, at the addresses of a boot in which the
// symbol `anchor` was at `anchor_address`. Modules are placed anew at each boot, so they get names
// only if the anchor hasn't moved. Empty where the kernel hides addresses from this user.
Symbols kernel_symbols(std::string_view kallsyms, std::string_view anchor, uint64_t anchor_address);

// The same for this boot.
Symbols kernel_symbols(std::string_view kallsyms);

}  // namespace truestack
