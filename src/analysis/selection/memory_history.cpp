#include "analysis/selection/memory_history.h"

#include <algorithm>
#include <utility>

namespace truestack {

void MemoryHistory::add(const MemoryReading& reading) {
  uint64_t& peak = peaks_[reading.process];
  peak = std::max(peak, reading.resident_bytes);
  keep_if_highest(reading);
  // The longest slices leave two readings a process, so this ends.
  while (by_slice_.size() > std::max(kMostReadings, 2 * peaks_.size())) {
    ++slice_bits_;
    for (const auto& [slice, kept] : std::exchange(by_slice_, {})) keep_if_highest(kept);
  }
}

void MemoryHistory::keep_if_highest(const MemoryReading& reading) {
  MemoryReading& kept =
      by_slice_.try_emplace({reading.time_ns >> slice_bits_, reading.process}, reading)
          .first->second;
  if (reading.resident_bytes > kept.resident_bytes) kept = reading;
}

std::vector<MemoryReading> MemoryHistory::readings() const {
  std::vector<MemoryReading> all;
  all.reserve(by_slice_.size());
  for (const auto& [slice, reading] : by_slice_) all.push_back(reading);
  std::ranges::sort(all, {}, [](const auto& r) { return std::pair(r.time_ns, r.process); });
  return all;
}

std::optional<uint64_t> MemoryHistory::peak(ProcessId process) const {
  const auto found = peaks_.find(process);
  return found == peaks_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace truestack
