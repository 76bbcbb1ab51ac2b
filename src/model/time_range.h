#pragma once

#include <cstdint>
#include <optional>

namespace truestack {

// From the start of the profile; `from_ns` is inside and `to_ns` outside.
struct TimeRange {
  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;

  bool is_everything() const { return !from_ns && !to_ns; }
  bool contains(int64_t time_ns) const {
    return (!from_ns || time_ns >= *from_ns) && (!to_ns || time_ns < *to_ns);
  }
};

}  // namespace truestack
