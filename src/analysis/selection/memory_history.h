#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "model/sample.h"

namespace truestack {

// Resident memory over time, in bounded space: as readings pile up, time is cut into ever longer
// slices, and each process keeps its highest reading of a slice.
class MemoryHistory {
 public:
  // Exceeded only where there are about as many processes.
  static constexpr size_t kMostReadings = 2000;

  void add(const MemoryReading& reading);

  // In order of time.
  std::vector<MemoryReading> readings() const;
  std::optional<uint64_t> peak(ProcessId process) const;

 private:
  void keep_if_highest(const MemoryReading& reading);

  unsigned slice_bits_ = 0;  // a slice lasts 2^slice_bits_ nanoseconds
  std::map<std::pair<int64_t, ProcessId>, MemoryReading> by_slice_;
  std::map<ProcessId, uint64_t> peaks_;
};

}  // namespace truestack
