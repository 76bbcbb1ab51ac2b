#include "analysis/waits/stalls.h"

#include <algorithm>

#include "base/quantity.h"

namespace truestack {
namespace {

constexpr int64_t kShortestStallNs = 3 * kMillisecond;
constexpr size_t kMostParts = 256;

// Times come from files, and sums of them must not overflow.
int64_t bounded(int64_t time_ns) { return std::clamp<int64_t>(time_ns, 0, INT64_MAX / 8); }

}  // namespace

void Stall::absorb(Stall other) {
  const uint64_t all_times = times + other.times;
  const int64_t all_ns = bounded(total_ns + other.total_ns);
  if (other.duration_ns > duration_ns) *this = std::move(other);
  times = all_times;
  total_ns = all_ns;
}

void StallFinder::add(const Sample& sample, const Info& info) {
  const auto open = open_.find(sample.thread);
  // A running thread whose inner frames are unsure may still be in the same callback.
  const bool says_nothing = sample.callback == 0 && sample.state.is(StateBit::OnCpu);
  if (open != open_.end() && open->second.callback != sample.callback && !says_nothing) {
    close(sample.thread, open->second, closed_);
    open_.erase(open);
  }
  if (sample.callback == 0) return;
  const int64_t time_ns = bounded(sample.time_ns);
  Stretch& stretch =
      open_.try_emplace(sample.thread, Stretch{sample.callback, time_ns}).first->second;
  const int64_t period_ns = bounded(info.period_ns().value_or(0));
  stretch.observations += sample.count;
  const int64_t last_seen_ns = time_ns + bounded(sample.duration_ns);
  int64_t tail_ns = period_ns;
  if (is_weighed(sample, info)) {
    // The callback may have ended just after it was seen, however much that reading weighs.
    const auto gaps =
        static_cast<int64_t>(std::clamp<uint64_t>(stretch.observations, 2, INT32_MAX));
    const int64_t usual_gap_ns = (last_seen_ns - stretch.start_ns) / (gaps - 1);
    tail_ns = std::clamp(usual_gap_ns, period_ns,
                         period_ns + bounded(moments_of(sample, info).duration_ns));
    stretch.weight_ns = static_cast<double>(period_ns);
  }
  stretch.end_ns = last_seen_ns + tail_ns;
  stretch.weights[{sample.stack, sample.wait}] += sample.weight;
}

void StallFinder::close(ThreadId thread, const Stretch& stretch, Stalls& stalls) {
  // One observation says nothing about a length.
  const int64_t duration_ns = stretch.end_ns - stretch.start_ns;
  if (stretch.observations < 2 || duration_ns < kShortestStallNs) return;
  Stall stall{thread, stretch.start_ns, duration_ns, {}, 1, duration_ns};
  // Weighed samples may overlap, and the parts must not outlast the whole.
  double weighed_ns = 0;
  for (const auto& [key, weight] : stretch.weights) weighed_ns += weight * stretch.weight_ns;
  const auto length_ns = static_cast<double>(duration_ns);
  const double scale = weighed_ns > length_ns ? length_ns / weighed_ns : 1;
  for (const auto& [key, weight] : stretch.weights)
    stall.parts.push_back({key.first, key.second, weight * scale});
  std::ranges::stable_sort(stall.parts, std::greater{}, &StallPart::weight);
  stall.parts.resize(std::min(stall.parts.size(), kMostParts));
  Stall& kept = stalls[{thread, stall.parts[0].stack}];
  kept.absorb(std::move(stall));
}

std::vector<Stall> StallFinder::stalls() const {
  Stalls all = closed_;
  for (const auto& [thread, stretch] : open_) close(thread, stretch, all);
  std::vector<Stall> result;
  for (auto& [key, stall] : all) result.push_back(std::move(stall));
  return result;
}

}  // namespace truestack
