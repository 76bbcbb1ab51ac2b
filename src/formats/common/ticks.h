#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/common/units.h"
#include "model/moments.h"

namespace truestack {

// Turns weights into whole samples, for formats that have only those.
class Ticks {
 public:
  // `total` is the weight of all samples. Throws Error if that is too many to write one by one.
  Ticks(const Info& info, double total, std::string_view format);

  // How many samples stand for this one. Call it once for each, in order.
  uint64_t count(const Sample& sample);

  // 0 if a sample stands for no known time.
  int64_t period_us() const { return period_us_; }

  // Says what was changed, if anything.
  void warn(Profile& profile) const;

 private:
  std::string format_;
  double per_weight_ = 1;
  int64_t period_us_ = 0;
  RunningRounder rounder_;
  uint64_t written_ = 0;
  bool was_rounded_ = false;
};

// The time of sample `index` out of `count` that are written for these moments.
int64_t time_in_run(const Moments& moments, uint64_t index, uint64_t count);

}  // namespace truestack
