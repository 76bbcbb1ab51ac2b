#pragma once

#include <string>
#include <string_view>

namespace truestack {

// gVisor stands in for Linux. It has no scheduler, and counts CPU time in steps of 10 ms.
bool is_gvisor();

// The remedy for what the kernel lacks: `for_linux`, unless there is no Linux to change.
std::string change_kernel(std::string_view for_linux);

}  // namespace truestack
