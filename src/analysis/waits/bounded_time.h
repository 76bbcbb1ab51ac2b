#pragma once

#include <algorithm>
#include <cstdint>

namespace truestack {

// Times come from files, and sums of them must not overflow.
inline int64_t bounded(int64_t time_ns) { return std::clamp<int64_t>(time_ns, 0, INT64_MAX / 8); }

}  // namespace truestack
