#include "present/page/sample_grid.h"

#include <algorithm>

#include "analysis/selection/tally.h"
#include "base/quantity.h"
#include "formats/common/units.h"

namespace truestack {
namespace {

// The time between a run's observations if it is a whole number, and otherwise 0.
int64_t spacing_of(const Sample& run) {
  const auto gaps = static_cast<int64_t>(run.count - 1);
  return gaps > 0 && run.duration_ns % gaps == 0 ? run.duration_ns / gaps : 0;
}

// A recording cuts a sleeping thread's run at every flush.
bool continues(const Sample& run, const Sample& next) {
  const int64_t spacing = spacing_of(run);
  return spacing > 0 && spacing == spacing_of(next) &&
         later(later(run.time_ns, run.duration_ns), spacing) == next.time_ns &&
         run.weight / static_cast<double>(run.count) ==
             next.weight / static_cast<double>(next.count);
}

class GridFiller final : public Sink {
 public:
  GridFiller(SampleGrid& grid, const Info& info, size_t most_samples)
      : grid_(grid), info_(info), most_samples_(most_samples) {}

  void add_sample(const Sample& original) override {
    if (is_overfull()) return;
    Sample sample = original;
    sample.time_ns = info_.has_times ? std::max<int64_t>(sample.time_ns, 0) : 0;
    sample.duration_ns = info_.has_times ? moments_of(sample, info_).duration_ns : 0;
    const int64_t step = sample.time_ns / grid_.step_ns;
    const bool is_run = later(sample.time_ns, sample.duration_ns) / grid_.step_ns != step;
    if (!is_run) {
      sample.time_ns = step * grid_.step_ns;
      sample.duration_ns = 0;
    } else if (is_weighed(sample, info_) && info_.period_ns().value_or(0) % grid_.step_ns == 0) {
      sample.time_ns = step * grid_.step_ns;  // each of its periods stays in its step
    }

    const size_t key = keys_.add(sample);
    if (key == latest_.size()) {
      latest_.emplace_back();
    } else if (Sample& earlier = grid_.samples[latest_[key]];
               is_run ? continues(earlier, sample)
                      : earlier.time_ns == sample.time_ns && earlier.duration_ns == 0) {
      earlier.duration_ns = later(sample.time_ns - earlier.time_ns, sample.duration_ns);
      earlier.count += sample.count;
      earlier.weight += sample.weight;
      return;
    }
    latest_[key] = grid_.samples.size();
    grid_.samples.push_back(sample);
  }

  bool is_overfull() const { return grid_.samples.size() > most_samples_; }

 private:
  SampleGrid& grid_;
  const Info& info_;
  size_t most_samples_;
  Tally keys_{Apart::Tasks};
  std::vector<size_t> latest_;  // by key: its last sample in the grid
};

int64_t finest_step(const Info& info, int64_t end_ns) {
  constexpr int64_t kFewestSteps = 10'000;
  const int64_t longest = std::min(
      {kMillisecond, info.period_ns().value_or(100 * kMicrosecond), end_ns / kFewestSteps});
  int64_t step = 1;
  while (step * 10 <= longest) step *= 10;
  return step;
}

}  // namespace

SampleGrid put_on_grid(const std::function<void(Sink&)>& replay, const Info& info, int64_t end_ns,
                       size_t most_samples) {
  for (int64_t step = finest_step(info, end_ns);; step *= 10) {
    const bool is_coarsest = !info.has_times || step > std::min(end_ns, INT64_MAX / 10);
    SampleGrid grid{step};
    GridFiller filler(grid, info, is_coarsest ? SIZE_MAX : most_samples);
    replay(filler);
    if (!filler.is_overfull()) return grid;
  }
}

}  // namespace truestack
