#pragma once

#include <optional>
#include <vector>

#include "model/moments.h"

namespace truestack {

// How much of what happened the samples explain, judged against the mode that is shown. Amounts are
// weights.
struct Coverage {
  double on_cpu = 0;
  double frameless = 0;  // of that, under [no Python frame]
  double missed = 0;     // and under [missed]
  double lost = 0;       // which is in no total
  double loss_share = 0;
  std::optional<double> share_with_stacks;  // of the kernel's CPU time, if all of it is shown

  // What the functions lack in all.
  double unseen() const { return missed + lost; }
};

class CoverageCounter {
 public:
  explicit CoverageCounter(const Profile& profile) : profile_(profile) {}

  // Those of the measure that is shown.
  void add(const Sample& sample);
  void add(const Loss& loss);

  // `range` is the one that was added.
  Coverage conclude(const TimeRange& range = {}) const;

 private:
  struct ThreadSums {
    double total = 0;
    double on_cpu = 0;
    double lost_periods = 0;
  };

  ThreadSums& sums_of(ThreadId thread);
  void count_losses(Coverage& coverage) const;

  const Profile& profile_;
  Coverage sums_;
  double with_stacks_ = 0;
  std::vector<ThreadSums> threads_;
};

}  // namespace truestack
