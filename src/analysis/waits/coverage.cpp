#include "analysis/waits/coverage.h"

#include <algorithm>

#include "analysis/code/markers.h"

namespace truestack {

CoverageCounter::ThreadSums& CoverageCounter::sums_of(ThreadId thread) {
  if (index_of(thread) >= threads_.size()) threads_.resize(index_of(thread) + 1);
  return threads_[index_of(thread)];
}

void CoverageCounter::add(const Sample& sample) {
  const Stacks& stacks = profile_.stacks;
  const double on_cpu = sample.state.is(StateBit::OnCpu) ? sample.weight : 0;
  sums_.on_cpu += on_cpu;
  if (on_cpu != 0 && is_unexplained(stacks, sample.stack)) {
    const FrameId marker = stacks[sample.stack].frame;
    if (stacks.is_marker(marker, kMissedMarker)) sums_.missed += on_cpu;
    if (stacks.is_marker(marker, kNoPythonFrameMarker)) sums_.frameless += on_cpu;
    return;
  }
  with_stacks_ += on_cpu;
  ThreadSums& thread = sums_of(sample.thread);
  thread.total += sample.weight;
  thread.on_cpu += on_cpu;
}

void CoverageCounter::add(const Loss& loss) {
  sums_of(loss.thread).lost_periods += static_cast<double>(loss.count);
}

// Each thread's share counts by how much it ran, so threads that only slept can't dilute it.
void CoverageCounter::count_losses(Coverage& coverage) const {
  const Info& info = profile_.info;
  double all = 0;
  double running = 0;
  double weighted_shares = 0;
  for (const ThreadSums& thread : threads_) {
    all += thread.total;
    running += thread.on_cpu + thread.lost_periods;
    if (thread.lost_periods == 0) continue;
    coverage.lost += thread.lost_periods;
    weighted_shares += (thread.on_cpu + thread.lost_periods) * thread.lost_periods /
                       (thread.total + thread.lost_periods);
  }
  if (!info.engine.empty() && info.unit().is_samples()) {
    if (running > 0) coverage.loss_share = weighted_shares / running;
    return;
  }
  // Other tools lose whole ticks, and say only how many.
  const auto lost = static_cast<double>(info.quality.lost.value_or(0));
  const auto made = static_cast<double>(info.quality.observations.value_or(0));
  coverage.lost = made > 0 ? all * lost / made : 0;
  coverage.loss_share = lost > 0 ? lost / (lost + made) : 0;
}

Coverage CoverageCounter::conclude(const TimeRange& range) const {
  const Info& info = profile_.info;
  if (info.measure().is_memory()) return {};
  Coverage coverage = sums_;
  const bool has_all_cpu_time =
      info.quality.kernel_cpu_ns > 0U && (info.mode() == Mode::Wall || info.mode() == Mode::Cpu);
  if (!has_all_cpu_time || info.mode() == Mode::Wall) count_losses(coverage);
  if (coverage.on_cpu > 0)
    coverage.loss_share = std::max(coverage.loss_share, coverage.missed / coverage.on_cpu);
  // The ticks that a running thread lost have come back as [missed].
  coverage.lost = std::max(coverage.lost - coverage.missed, 0.0);

  const std::optional<double> weight_ns = info.measure().nanoseconds();
  if (has_all_cpu_time && weight_ns && range.is_everything()) {
    const double charged = static_cast<double>(info.quality.kernel_cpu_ns.value_or(0)) / *weight_ns;
    coverage.share_with_stacks = with_stacks_ / std::max(charged, coverage.on_cpu);
  }
  return coverage;
}

}  // namespace truestack
