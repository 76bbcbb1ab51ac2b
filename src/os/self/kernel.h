#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace truestack {

using KernelVersion = std::array<uint64_t, 3>;

// The numbers that `text` starts with.
KernelVersion parse_kernel_version(std::string_view text);

// A number in /proc/sys/kernel; 0 if it is missing or negative.
uint64_t kernel_setting(const std::string& name);

// gVisor stands in for Linux. It has no scheduler, and counts CPU time in steps of 10 ms.
bool is_gvisor();

// own_cpu_ns, for work without a sleep in it. gVisor's would charge most chores nothing and a few
// 10 ms, so they would come in bursts. There it is the wall clock.
int64_t work_clock_ns();

// The remedy for what the kernel lacks: `for_linux`, unless there is no Linux to change.
std::string change_kernel(std::string_view for_linux);

}  // namespace truestack
