#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace truestack {

struct SteadyGrowth {
  int64_t from_ns = 0;
  int64_t to_ns = 0;
  double bytes = 0;  // gained between the two

  double bytes_per_second() const { return 1e9 * bytes / static_cast<double>(to_ns - from_ns); }
};

// An amount of memory over time, in bounded space. It keeps the lowest value of each slice of time,
// because garbage comes and goes above that floor, and a leak raises it.
class Trend {
 public:
  // Growth is steady if it shows in nearly all of so many parts of its span.
  static constexpr size_t kParts = 8;

  // It has this value from now on.
  void set(int64_t time_ns, uint64_t bytes);

  // Growth that goes on until near the last time. Nothing before `ready_ns` counts.
  std::optional<SteadyGrowth> find_growth(int64_t ready_ns) const;

 private:
  std::optional<SteadyGrowth> judge(size_t first, size_t end, int64_t shortest_ns) const;

  int64_t first_ns_ = 0;
  unsigned slice_bits_ = 20;  // a slice lasts 2^slice_bits_ nanoseconds
  std::vector<uint64_t> floors_;
  uint64_t bytes_ = 0;
};

}  // namespace truestack
