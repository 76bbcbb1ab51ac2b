#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// Samples with their times rounded down to whole steps, which spares a page the noise in their low
// digits and joins equal samples of one step. A range of whole steps keeps exactly the observations
// that it would have kept before. A run that crosses steps is left as it is, and a weighed
// sample that does gets the duration of its periods.
struct SampleGrid {
  // Steps grow tenfold until no more than these are left, or one step holds everything.
  static constexpr size_t kMostSamples = 2'000'000;

  int64_t step_ns = 1;
  std::vector<Sample> samples;
};

// `replay` gives the same samples each time, all between 0 and `end_ns`.
SampleGrid put_on_grid(const std::function<void(Sink&)>& replay, const Info& info, int64_t end_ns,
                       size_t most_samples = SampleGrid::kMostSamples);

}  // namespace truestack
