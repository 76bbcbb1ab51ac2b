#include "model/moments.h"

#include <algorithm>

namespace truestack {
namespace {

// Times and counts come from files, so their products need the room.
__extension__ using Wide = unsigned __int128;

constexpr double kMostPeriods = 1e12;

}  // namespace

int64_t Moments::time_of(uint64_t index) const {
  if (count < 2 || duration_ns <= 0) return first_ns;
  const Wide offset = Wide{index} * static_cast<uint64_t>(duration_ns) / (count - 1);
  int64_t time_ns = 0;
  return __builtin_add_overflow(first_ns, static_cast<int64_t>(offset), &time_ns) ? INT64_MAX
                                                                                  : time_ns;
}

uint64_t Moments::count_before(int64_t time_ns) const {
  uint64_t low = 0;
  for (uint64_t high = count; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (time_of(middle) < time_ns) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

bool is_weighed(const Sample& sample, const Info& info) {
  if (sample.count > 1 || !(sample.weight >= 2) || info.engine.empty() || !info.has_times)
    return false;
  const Measure& measure = info[sample.measure];
  // A suspended task is weighed by the time both before and after the pass that saw it.
  return measure.unit.is_samples() && measure.period_ns > 0 &&
         (!measure.is_task_time() || sample.state.knows(StateBit::OnCpu));
}

Moments moments_of(const Sample& sample, const Info& info) {
  if (!is_weighed(sample, info)) {
    return {sample.time_ns, sample.count < 2 ? 0 : std::max<int64_t>(sample.duration_ns, 0),
            std::max<uint64_t>(sample.count, 1)};
  }
  const auto periods = static_cast<uint64_t>(std::min(sample.weight, kMostPeriods));
  const Wide duration_ns =
      Wide{periods - 1} * static_cast<uint64_t>(info[sample.measure].period_ns.value_or(0));
  return {sample.time_ns, static_cast<int64_t>(std::min<Wide>(duration_ns, INT64_MAX)), periods};
}

std::optional<Sample> cut_to_range(const Sample& sample, const TimeRange& range, const Info& info) {
  if (range.is_everything()) return sample;
  const Moments all = moments_of(sample, info);
  const uint64_t first = range.from_ns ? all.count_before(*range.from_ns) : 0;
  const uint64_t end = range.to_ns ? all.count_before(*range.to_ns) : all.count;
  if (first == 0 && end == all.count) return sample;
  if (first >= end) return std::nullopt;
  Sample part = sample;
  part.time_ns = all.time_of(first);
  part.weight = sample.weight * static_cast<double>(end - first) / static_cast<double>(all.count);
  if (sample.count > 1) {
    part.duration_ns = all.time_of(end - 1) - part.time_ns;
    part.count = end - first;
  } else if (first != 0) {
    part.count = 0;
  }
  return part;
}

}  // namespace truestack
