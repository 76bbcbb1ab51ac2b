#include "analysis/selection/tally.h"

#include <algorithm>

namespace truestack {
namespace {

// Times and counts come from files, so their products need the room.
__extension__ using Wide = unsigned __int128;

int64_t time_of(const Sample& run, uint64_t observation) {
  if (run.count < 2 || run.duration_ns <= 0) return run.time_ns;
  const Wide offset = Wide{observation} * static_cast<uint64_t>(run.duration_ns) / (run.count - 1);
  int64_t time_ns = 0;
  return __builtin_add_overflow(run.time_ns, static_cast<int64_t>(offset), &time_ns) ? INT64_MAX
                                                                                     : time_ns;
}

uint64_t observations_before(const Sample& run, int64_t time_ns) {
  uint64_t low = 0;
  for (uint64_t high = run.count; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (time_of(run, middle) < time_ns) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

std::optional<Sample> cut_to_range(const Sample& run, const TimeRange& range) {
  const uint64_t first = range.from_ns ? observations_before(run, *range.from_ns) : 0;
  const uint64_t end = range.to_ns ? observations_before(run, *range.to_ns) : run.count;
  if (first == 0 && end == run.count) return run;
  if (first >= end) return std::nullopt;
  Sample part = run;
  part.time_ns = time_of(run, first);
  part.duration_ns = time_of(run, end - 1) - part.time_ns;
  part.count = end - first;
  part.weight = run.weight * static_cast<double>(part.count) / static_cast<double>(run.count);
  return part;
}

void Tally::add_sample(const Sample& sample) {
  last_time_ns_ = std::max(last_time_ns_.value_or(INT64_MIN), time_of(sample, sample.count - 1));
  const std::optional<Sample> part = cut_to_range(sample, range_);
  if (!part) return;
  const uint32_t index = numbers_.number(sample.thread, sample.stack, sample.state.bits,
                                         sample.state.known, sample.wait);
  if (index == rows_.size())
    rows_.push_back({sample.thread, sample.stack, sample.state, sample.wait});
  Row& row = rows_[index];
  row.count += part->count;
  row.weight += part->weight;
  row.squares +=
      part->weight * part->weight / static_cast<double>(std::max<uint64_t>(part->count, 1));
}

void Tally::add_memory(const MemoryReading& reading) {
  if (range_.contains(reading.time_ns)) memory_.add(reading);
}

}  // namespace truestack
