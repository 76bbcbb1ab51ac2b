#include "analysis/waits/stalls.h"

#include <algorithm>

#include "analysis/waits/bounded_time.h"
#include "base/quantity.h"

namespace truestack {
namespace {

constexpr int64_t kShortestStallNs = 3 * kMillisecond;
constexpr size_t kMostParts = 256;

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
  const int64_t period_ns = bounded(info.period_ns().value_or(0));
  const int64_t time_ns = bounded(sample.time_ns);
  const int64_t length_ns = bounded(moments_of(sample, info).duration_ns);
  // A weighed sample was seen only in the last of its periods.
  const int64_t lead_ns = is_weighed(sample, info) ? length_ns : 0;
  Stretch& stretch =
      open_.try_emplace(sample.thread, Stretch{sample.callback, time_ns + lead_ns, lead_ns})
          .first->second;
  if (lead_ns != 0) stretch.weight_ns = static_cast<double>(period_ns);
  stretch.end_ns = std::max(stretch.end_ns, time_ns + length_ns + period_ns);
  stretch.observations += sample.count;
  stretch.weights[{sample.stack, sample.wait}] += sample.weight;
}

void StallFinder::close(ThreadId thread, const Stretch& stretch, Stalls& stalls) {
  // One observation says nothing about a length, and a heavy one may at most double it.
  const int64_t seen_ns = stretch.end_ns - stretch.first_seen_ns;
  const int64_t duration_ns = seen_ns + std::min(stretch.lead_ns, seen_ns);
  if (stretch.observations < 2 || duration_ns < kShortestStallNs) return;
  Stall stall{thread, stretch.end_ns - duration_ns, duration_ns, {}, 1, duration_ns};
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
