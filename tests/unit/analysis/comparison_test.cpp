#include "analysis/diff/comparison.h"

#include <gtest/gtest.h>

#include <random>

#include "analysis/waits/wait_analysis.h"
#include "base/quantity.h"

namespace truestack {
namespace {

// One side of a comparison: a recording at 1 kHz.
class Side {
 public:
  Side() {
    profile_.info = {
        .measures = {{.period_ns = kMillisecond}}, .has_times = true, .engine = "timer"};
    profile_.info.quality.kernel_cpu_ns = kSecond;
  }

  void observe(std::string_view name, double weight, uint64_t count = 1, bool on_cpu = true) {
    Stacks& stacks = profile_.stacks;
    const FrameId frame =
        name.starts_with('[')
            ? stacks.marker(name)
            : stacks.intern(Frame{stacks.intern(Function{.name = stacks.intern(name)})});
    Sample sample{.count = count,
                  .weight = weight,
                  .thread = on_cpu ? busy_ : sleeper_,
                  .stack = stacks.push({}, frame)};
    sample.state.set(StateBit::OnCpu, on_cpu);
    waits_.add_sample(sample);
  }

  void lose(uint64_t periods) { waits_.add_loss({.thread = busy_, .count = periods}); }

  const Selection& select() {
    selection_.emplace(profile_, tally_, Filter{}).findings = waits_.conclude(profile_);
    return *selection_;
  }

 private:
  Profile profile_;
  ThreadId busy_ = profile_.threads.add({.tid = 1});
  ThreadId sleeper_ = profile_.threads.add({.tid = 2});
  Tally tally_;
  WaitAnalysis waits_{profile_, {}, {&tally_}};
  std::optional<Selection> selection_;
};

bool fails(Side& before, Side& after, const Gate& gate) {
  return check_gate(compare(before.select(), after.select(), false), gate).failed();
}

constexpr Gate kAnyTotal{.total = 0};
constexpr Gate kAnyFunction{.function = 0};

// Of 300 pairs of recordings, beside a sleeper. Each observation has one of the side's weights.
int failures(const std::array<std::vector<int>, 2>& weights, double growth) {
  std::minstd_rand chance;  // NOLINT(bugprone-random-generator-seed): a test must repeat
  int count = 0;
  for (int round = 0; round < 300; ++round) {
    std::array<Side, 2> sides;
    for (size_t i = 0; i < 2; ++i) {
      sides.at(i).observe("sleep", 100'000, 100'000, false);
      for (const auto& [name, periods] :
           {std::pair("rare", 10.0), {"some", 60.0}, {"most", 600.0 * (i == 0 ? 1 : growth)}}) {
        for (const int weight : weights.at(i)) {
          const double mean = periods / weight / static_cast<double>(weights.at(i).size());
          if (const uint64_t seen = std::poisson_distribution<uint64_t>(mean)(chance))
            sides.at(i).observe(name, static_cast<double>(seen) * weight, seen);
        }
      }
    }
    count += fails(sides[0], sides[1], kAnyFunction) ? 1 : 0;
  }
  return count;
}

TEST(Comparison, NoiseFollowsObservationsWhateverTheyWeigh) {
  EXPECT_LE(failures({{{4}, {4}}}, 1), 3);
  EXPECT_LE(failures({{{4}, {1}}}, 1), 3);
  EXPECT_LE(failures({{{1, 4, 50}, {1, 4, 50}}}, 1), 3);
  EXPECT_GE(failures({{{4}, {4}}}, 2), 297);
}

TEST(Comparison, MissedTimeMakesUpNoRegressionInAFunction) {
  for (const bool is_missed_before : {true, false}) {
    Side lossy;
    Side whole;
    lossy.observe("work", 500, 500);
    lossy.observe(kMissedMarker, 500, 0);
    lossy.lose(500);
    whole.observe("work", 1000, 1000);
    for (const Gate& gate : {kAnyTotal, kAnyFunction})
      EXPECT_FALSE(is_missed_before ? fails(lossy, whole, gate) : fails(whole, lossy, gate));
    whole.observe("work", 500, 500);
    EXPECT_TRUE(fails(lossy, whole, kAnyTotal));
    EXPECT_TRUE(fails(lossy, whole, kAnyFunction));
  }
}

TEST(Comparison, SleepersDoNotHideThatOneSideLostSamples) {
  std::array<Side, 2> sides;
  for (Side& side : sides) side.observe("sleep", 100'000, 100'000, false);
  sides[0].observe("work", 500, 500);
  sides[0].lose(500);
  sides[1].observe("work", 1000, 1000);
  EXPECT_FALSE(fails(sides[0], sides[1], kAnyFunction));
  EXPECT_EQ(compare(sides[0].select(), sides[1].select(), false).warnings.size(), 1);
}

TEST(Comparison, NativeThreadsCountInTheTotalHoweverLargeTheirPieces) {
  std::array<Side, 2> sides;
  sides[0].observe(kNativeThreadsMarker, 1000);
  sides[1].observe(kNativeThreadsMarker, 1500);
  EXPECT_TRUE(fails(sides[0], sides[1], kAnyTotal));
  EXPECT_FALSE(fails(sides[0], sides[1], kAnyFunction));
}

}  // namespace
}  // namespace truestack
