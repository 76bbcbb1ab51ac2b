#pragma once

#include <cstdint>

namespace truestack {

// Stands for this machine, its boot and our pid namespace, and reveals none of them. Two pids can
// be compared only if this is equal. 0 if it is not known.
uint64_t own_pid_space();

}  // namespace truestack
