#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "analysis/selection/tally.h"
#include "base/quantity.h"
#include "base/text.h"
#include "present/page/sample_grid.h"
#include "present/top/dashboard_text.h"

namespace truestack {
namespace {

using testing::ElementsAre;

// Ten seconds of a busy thread with jittered ticks, of one whose samples are weighed, and of a
// sleeper whose run is cut at each flush.
std::vector<Sample> ten_seconds() {
  std::vector<Sample> samples;
  std::minstd_rand chance;  // NOLINT(bugprone-random-generator-seed): a test must repeat
  for (int64_t tick = 0; tick < 10'000; ++tick) {
    samples.push_back({.time_ns = tick * kMillisecond + static_cast<int64_t>(chance() % 999'999),
                       .thread = ThreadId{1},
                       .stack = StackId{1 + static_cast<uint32_t>(chance() % 3)}});
    if (tick % 70 == 0)
      samples.push_back({tick * kMillisecond + 654'321, 0, 1, 50, ThreadId{3}, 0, StackId{4}});
    if (tick % 500 == 0) {
      samples.push_back({tick * kMillisecond + 123'456, 499 * kMillisecond, 500, 500, ThreadId{2}});
    }
  }
  return samples;
}

std::map<StackId, double> weights_in(const std::vector<Sample>& samples, const TimeRange& range,
                                     const Info& info) {
  std::map<StackId, double> weights;
  for (const Sample& sample : samples) {
    if (const auto part = cut_to_range(sample, range, info)) weights[part->stack] += part->weight;
  }
  return weights;
}

TEST(SampleGrid, KeepsRangesExactHoweverCoarse) {
  const std::vector<Sample> samples = ten_seconds();
  const auto replay = [&](Sink& sink) {
    for (const Sample& sample : samples) sink.add_sample(sample);
  };
  const Info info{.measures = {{.period_ns = kMillisecond}}, .has_times = true, .engine = "timer"};
  for (const auto& [most, step] : {std::pair(20'000U, kMillisecond), {700, 100 * kMillisecond}}) {
    const SampleGrid grid = put_on_grid(replay, info, 10 * kSecond, most);
    EXPECT_EQ(grid.step_ns, step);
    EXPECT_LE(grid.samples.size(), most);
    EXPECT_EQ(std::ranges::count(grid.samples, ThreadId{2}, &Sample::thread), 1);
    for (const TimeRange range : {TimeRange{}, {7 * step, 8 * step}, {13 * step, 77 * step}})
      EXPECT_EQ(weights_in(grid.samples, range, info), weights_in(samples, range, info));
  }
}

std::vector<Key> take_keys(std::string& bytes, bool is_all) {
  std::vector<Key> keys;
  while (const auto key = take_key(bytes, is_all)) keys.push_back(*key);
  return keys;
}

TEST(Keys, MayArriveInPieces) {
  std::string bytes = "a\x1b[A\x1bOB\x1b[1;5C\x1b[6~\x1b[200~\r\x1b";
  EXPECT_THAT(take_keys(bytes, false),
              ElementsAre(U'a', kKeyUp, kKeyDown, kKeyRight, kKeyPageDown, kKeyUnknown, kKeyEnter));
  EXPECT_THAT(take_keys(bytes += "[D\xe6\x95", false), ElementsAre(kKeyLeft));
  EXPECT_THAT(take_keys(bytes += "\xb0\x1b", false), ElementsAre(U'数'));
  EXPECT_THAT(take_keys(bytes, true), ElementsAre(kKeyEscape));
}

TEST(Dashboard, FitsEverySizeInEveryView) {
  Profile profile;
  profile.info = {.measures = {{.period_ns = kMillisecond}},
                  .duration_ns = kSecond,
                  .command = "python 数.py\n"};
  History history(profile, kSecond, false);
  Stacks& stacks = profile.stacks;
  StackId stack{};
  for (int32_t line = 1; line < 30; ++line) {
    const StringId name = stacks.intern("数を数える\x1b[2Jとても長い名前の関数");
    const FunctionId function = stacks.intern(Function{.name = name, .file = name, .line = line});
    stack = stacks.push(stack, stacks.intern(Frame{function, line}));
    history.add_sample({.thread = profile.threads.add({.name = name}), .stack = stack});
  }
  history.flush();
  Dashboard dashboard(profile, history, Mode::Wall, false);
  dashboard.refresh();

  for (const Key key : {kKeyEnd, kKeyEnter, U't', kKeyEnd, kKeyEnter, U'?', U' ', U'/', U'数'}) {
    dashboard.press(key, 1);
    for (const size_t width : {1, 2, 7, 20, 39, 80}) {
      for (const size_t height : {1, 2, 3, 4, 8, 14, 50}) {
        const auto lines = render_dashboard(dashboard, {.width = width}, height);
        ASSERT_EQ(lines.size(), height);
        for (const std::string& line : lines) {
          ASSERT_LE(display_width(line), width) << line;
          ASSERT_EQ(line, printable(line));
        }
      }
    }
  }
}

}  // namespace
}  // namespace truestack
