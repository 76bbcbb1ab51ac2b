#include "analysis/memory/stack_gains.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace truestack {

void StackGains::add(int64_t time_ns, StackId stack, double bytes) {
  constexpr int64_t kMostSlices = 128;
  time_ns = std::max<int64_t>(time_ns, 0);
  for (; time_ns >> slice_bits_ >= kMostSlices; ++slice_bits_) {
    for (const auto& [key, gain] : std::exchange(gains_, {}))
      add({key.first, key.second / 2}, gain);
  }
  add({stack, time_ns >> slice_bits_}, bytes);
}

void StackGains::add(const Key& key, double bytes) {
  const auto entry = gains_.try_emplace(key).first;
  entry->second += bytes;
  if (entry->second == 0) gains_.erase(entry);
}

void StackGains::weigh_growing(const SteadyGrowth& span, Sink& sink) const {
  // A stack that only swings gains in some parts too, and loses about as much in the others.
  constexpr double kLeastKeptShare = 0.5;
  constexpr auto kParts = static_cast<int64_t>(Trend::kParts);
  const int64_t first = span.from_ns >> slice_bits_;
  const int64_t end = span.to_ns >> slice_bits_;
  for (auto entry = gains_.begin(); entry != gains_.end();) {
    const StackId stack = entry->first.first;
    std::array<double, Trend::kParts> parts{};
    for (; entry != gains_.end() && entry->first.first == stack; ++entry) {
      const int64_t slice = entry->first.second;
      if (slice >= first && slice < end)
        parts.at(static_cast<size_t>((slice - first) * kParts / (end - first))) += entry->second;
    }
    const double kept = std::accumulate(parts.begin(), parts.end(), 0.0);
    const double gained =
        std::accumulate(parts.begin(), parts.end(), 0.0,
                        [](double sum, double part) { return sum + std::max(part, 0.0); });
    if (2 * std::ranges::count_if(parts, [](double part) { return part > 0; }) > kParts &&
        kept >= kLeastKeptShare * gained)
      sink.add_sample({.weight = kept, .stack = stack});
  }
}

}  // namespace truestack
