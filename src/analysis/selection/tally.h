#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/selection/memory_history.h"
#include "model/sink.h"
#include "model/table.h"

namespace truestack {

// From the start of the profile; `from_ns` is inside and `to_ns` outside.
struct TimeRange {
  std::optional<int64_t> from_ns;
  std::optional<int64_t> to_ns;

  bool is_everything() const { return !from_ns && !to_ns; }
  bool contains(int64_t time_ns) const {
    return (!from_ns || time_ns >= *from_ns) && (!to_ns || time_ns < *to_ns);
  }
};

// The observations of `run` that fall inside `range`, with their part of its weight.
std::optional<Sample> cut_to_range(const Sample& run, const TimeRange& range);

// What a Tally tells apart, besides measures. Each includes those before it.
enum class Apart : uint8_t { Stacks, Threads, States, Tasks };

// A time range of a profile, with the times summed away. Every other question can be put to it
// afterwards, when the names of threads are final.
class Tally : public Sink {
 public:
  // Its time is that of its first sample, and the labels that are not told apart are empty.
  struct Row : Sample {
    double squares = 0;  // the squared weights of the observations, summed
  };

  explicit Tally(TimeRange range = {}, Apart apart = Apart::States)
      : range_(range), apart_(apart) {}

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;

  // Adds all of it, whatever the range, and returns the index of its row.
  size_t add(const Sample& sample);

  const TimeRange& range() const { return range_; }
  const std::vector<Row>& rows() const { return rows_; }  // in the order of their first samples
  const MemoryHistory& memory() const { return memory_; }

  // Of the last observation, inside the range or not.
  std::optional<int64_t> last_time_ns() const { return last_time_ns_; }

 private:
  size_t find_row(const Sample& sample);

  TimeRange range_;
  Apart apart_;
  RowIndex index_;
  std::vector<uint32_t> by_stack_;  // spares the hash where only stacks differ
  std::vector<Row> rows_;
  MemoryHistory memory_;
  std::optional<int64_t> last_time_ns_;
};

}  // namespace truestack
