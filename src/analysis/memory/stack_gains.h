#pragma once

#include <cstdint>
#include <map>

#include "analysis/memory/trend.h"
#include "model/sink.h"

namespace truestack {

// What each stack gained or lost in each of a bounded number of slices of time.
class StackGains {
 public:
  void add(int64_t time_ns, StackId stack, double bytes);

  // The stacks that gained all through the span, with what they gained in it.
  void weigh_growing(const SteadyGrowth& span, Sink& sink) const;

 private:
  using Key = std::pair<StackId, int64_t>;

  void add(const Key& key, double bytes);

  unsigned slice_bits_ = 20;  // a slice lasts 2^slice_bits_ nanoseconds
  std::map<Key, double> gains_;
};

}  // namespace truestack
