#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/selection/memory_history.h"
#include "model/numbering.h"
#include "model/sink.h"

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

// A time range of a profile, with the times summed away. Every other question can be put to it
// afterwards, when the names of threads are final.
class Tally : public Sink {
 public:
  struct Row {
    ThreadId thread{};
    StackId stack{};
    ThreadState state{};
    WaitReason wait{};
    uint64_t count = 0;
    double weight = 0;
    double squares = 0;  // the squared weights of the observations, summed

    Sample as_sample() const {
      return {.count = count,
              .weight = weight,
              .thread = thread,
              .stack = stack,
              .state = state,
              .wait = wait};
    }
  };

  explicit Tally(TimeRange range = {}) : range_(range) {}

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;

  const TimeRange& range() const { return range_; }
  const std::vector<Row>& rows() const { return rows_; }
  const MemoryHistory& memory() const { return memory_; }

  // Of the last observation, inside the range or not.
  std::optional<int64_t> last_time_ns() const { return last_time_ns_; }

 private:
  TimeRange range_;
  Numbering<ThreadId, StackId, uint32_t, uint32_t, WaitReason> numbers_;
  std::vector<Row> rows_;
  MemoryHistory memory_;
  std::optional<int64_t> last_time_ns_;
};

}  // namespace truestack
