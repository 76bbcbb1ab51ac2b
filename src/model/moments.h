#pragma once

// When in time a sample's weight lies.

#include <cstdint>
#include <optional>

#include "model/profile.h"
#include "model/time_range.h"

namespace truestack {

// Evenly spaced times, each with an equal part of a sample's weight. There is at least one.
struct Moments {
  int64_t first_ns = 0;
  int64_t duration_ns = 0;  // from the first to the last
  uint64_t count = 1;

  int64_t time_of(uint64_t index) const;
  int64_t last_ns() const { return time_of(count - 1); }
  uint64_t count_before(int64_t time_ns) const;
};

// Whether it is of a recording, and stands for several periods without an observation of each.
bool is_weighed(const Sample& sample, const Info& info);

// The periods of a weighed sample, or else the observations of a run.
Moments moments_of(const Sample& sample, const Info& info);

// The moments of `sample` that fall inside `range`, with their part of its weight. The observation
// of a weighed sample stays with its first period, so a later part has a count of 0.
std::optional<Sample> cut_to_range(const Sample& sample, const TimeRange& range, const Info& info);

}  // namespace truestack
