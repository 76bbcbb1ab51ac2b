#include "analysis/selection/tally.h"

#include <algorithm>

#include "base/hash.h"

namespace truestack {
namespace {

Sample empty_row_for(const Sample& sample, Apart apart) {
  Sample row{.time_ns = sample.time_ns,
             .count = 0,
             .weight = 0,
             .stack = sample.stack,
             .measure = sample.measure};
  if (apart >= Apart::Threads) row.thread = sample.thread;
  if (apart >= Apart::States) {
    row.state = sample.state;
    row.wait = sample.wait;
  }
  if (apart >= Apart::Tasks) row.task = sample.task;
  return row;
}

// A sum of products, which a CPU works out side by side, mixed once.
size_t hash_of(const Sample& sample) {
  uint64_t sum = 0;
  uint64_t factor = 1;
  std::apply(
      [&](auto... labels) {
        ((sum += static_cast<uint64_t>(labels) * (factor *= 0x100000001B3)), ...);
      },
      labels_of(sample));
  return hash_values(sum, 0);
}

}  // namespace

void Tally::add_sample(const Sample& sample) {
  if (info_ == nullptr) {
    add(sample);
    return;
  }
  last_time_ns_ = std::max(last_time_ns_.value_or(INT64_MIN), moments_of(sample, *info_).last_ns());
  if (const std::optional<Sample> part = cut_to_range(sample, range_, *info_)) add(*part);
}

size_t Tally::find_row(const Sample& sample) {
  const Sample key = empty_row_for(sample, apart_);
  if (!index_.has_room(rows_.size()))
    index_.grow(rows_.size(), [&](uint32_t row) { return hash_of(rows_[row - 1]); });
  uint32_t& number = index_.slot(
      hash_of(key), [&](uint32_t row) { return labels_of(rows_[row - 1]) == labels_of(key); });
  if (number == 0) {
    rows_.push_back({key});
    number = static_cast<uint32_t>(rows_.size());
  }
  return number - 1;
}

size_t Tally::add(const Sample& sample) {
  size_t index = 0;
  if (apart_ == Apart::Stacks && sample.measure == MeasureId::First) {
    if (index_of(sample.stack) >= by_stack_.size()) by_stack_.resize(index_of(sample.stack) + 1);
    uint32_t& number = by_stack_[index_of(sample.stack)];
    if (number == 0) number = static_cast<uint32_t>(find_row(sample)) + 1;
    index = number - 1;
  } else {
    index = find_row(sample);
  }
  Row& row = rows_[index];
  row.count += sample.count;
  row.weight += sample.weight;
  row.squares +=
      sample.weight * sample.weight / static_cast<double>(std::max<uint64_t>(sample.count, 1));
  return index;
}

void Tally::add_memory(const MemoryReading& reading) {
  if (range_.contains(reading.time_ns)) memory_.add(reading);
}

}  // namespace truestack
