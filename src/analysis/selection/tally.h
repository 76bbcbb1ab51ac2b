#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/selection/memory_history.h"
#include "model/moments.h"
#include "model/sink.h"
#include "model/table.h"

namespace truestack {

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

  explicit Tally(Apart apart = Apart::States) : apart_(apart) {}
  Tally(const Info& info, TimeRange range) : info_(&info), range_(range) {}

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;

  // Adds all of it, whatever the range, and returns the index of its row.
  size_t add(const Sample& sample);

  const TimeRange& range() const { return range_; }
  const std::vector<Row>& rows() const { return rows_; }  // in the order of their first samples
  const MemoryHistory& memory() const { return memory_; }

  // Of the last moment, inside the range or not. Only with a range.
  std::optional<int64_t> last_time_ns() const { return last_time_ns_; }

 private:
  size_t find_row(const Sample& sample);

  const Info* info_ = nullptr;  // only with a range
  TimeRange range_;
  Apart apart_ = Apart::States;
  RowIndex index_;
  std::vector<uint32_t> by_stack_;  // spares the hash where only stacks differ
  std::vector<Row> rows_;
  MemoryHistory memory_;
  std::optional<int64_t> last_time_ns_;
};

}  // namespace truestack
