#include "analysis/memory/trend.h"

#include <algorithm>
#include <array>

#include "base/quantity.h"

namespace truestack {

void Trend::set(int64_t time_ns, uint64_t bytes) {
  constexpr size_t kMostSlices = 128;
  constexpr int64_t kLatestNs = INT64_MAX / 4;  // a file may hold any number
  time_ns = std::clamp(time_ns, first_ns_, kLatestNs);
  if (floors_.empty()) {
    first_ns_ = time_ns;
    floors_.push_back(bytes);
  }
  const auto offset_ns = static_cast<uint64_t>(time_ns - first_ns_);
  for (; offset_ns >> slice_bits_ >= kMostSlices; ++slice_bits_) {
    for (size_t i = 0; i < floors_.size(); i += 2)
      floors_[i / 2] = std::min(floors_[i], floors_[std::min(i + 1, floors_.size() - 1)]);
    floors_.resize((floors_.size() + 1) / 2);
  }
  floors_.resize(std::max<size_t>(floors_.size(), (offset_ns >> slice_bits_) + 1), bytes_);
  floors_.back() = std::min(floors_.back(), bytes);
  bytes_ = bytes;
}

std::optional<SteadyGrowth> Trend::find_growth(int64_t ready_ns) const {
  const size_t size = floors_.size();
  if (size < 4 * kParts) return std::nullopt;
  // Memory is given back as a program ends.
  const auto highest =
      std::max_element(floors_.rbegin(), floors_.rbegin() + std::ssize(floors_) / 5);
  const auto end = static_cast<size_t>(floors_.rend() - highest);
  const size_t ready =
      static_cast<uint64_t>(std::max(ready_ns, first_ns_) - first_ns_) >> slice_bits_;
  if (const auto growth = judge(std::max(ready + 1, size / 10), end, kSecond)) return growth;
  // A leak may begin after a long warm-up.
  return judge(std::max(ready + 1, size / 2), end, 5 * kSecond);
}

std::optional<SteadyGrowth> Trend::judge(size_t first, size_t end, int64_t shortest_ns) const {
  constexpr double kLeastBytes = 8e6;
  constexpr double kLeastShare = 0.02;
  constexpr double kLeastOfMeanStep = 0.25;
  if (first + 2 * kParts > end) return std::nullopt;
  const auto time_of = [&](size_t slice) {
    return first_ns_ + static_cast<int64_t>(uint64_t{slice} << slice_bits_);
  };
  const auto start_of = [&](size_t part) { return first + (end - first) * part / kParts; };
  std::array<double, kParts> floors{};
  for (size_t part = 0; part < kParts; ++part) {
    floors.at(part) = static_cast<double>(
        *std::min_element(floors_.begin() + static_cast<ptrdiff_t>(start_of(part)),
                          floors_.begin() + static_cast<ptrdiff_t>(start_of(part + 1))));
  }
  const double rise = floors.back() - floors.front();
  if (time_of(end) - time_of(first) < shortest_ns ||
      rise < std::max(kLeastBytes, kLeastShare * floors.front()))
    return std::nullopt;
  size_t pauses = 0;
  for (size_t part = 1; part < kParts; ++part) {
    if (floors.at(part) - floors.at(part - 1) < kLeastOfMeanStep * rise / (kParts - 1)) ++pauses;
  }
  // A cache that fills grows ever more slowly.
  const bool levels_off =
      2 * (floors.back() - floors[kParts / 2]) < floors[kParts / 2 - 1] - floors.front();
  if (pauses > 1 || levels_off) return std::nullopt;
  // The rise is that from the start of the first part to the start of the last.
  const double stretch =
      static_cast<double>(end - first) / static_cast<double>(start_of(kParts - 1) - first);
  return SteadyGrowth{time_of(first), time_of(end), rise * stretch};
}

}  // namespace truestack
