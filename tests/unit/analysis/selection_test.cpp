#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/selection/sieve.h"
#include "analysis/selection/tally.h"
#include "formats/transform/sample_log.h"

namespace truestack {
namespace {

// Each differs from the empty sample in one label.
std::vector<Sample> one_for_each_label() {
  std::vector<Sample> samples;
  Sample sample;
  const auto vary = [&]<typename Label>(Label& label) {
    label = Label{1};
    samples.push_back(sample);
    label = Label{};
  };
  std::apply([&](auto&... labels) { (vary(labels), ...); }, labels_of(sample));
  return samples;
}

// Whoever adds a field is sent here: it belongs in labels_of, and in the schema of the file.
TEST(Sample, HasNoFieldButItsAmountsAndItsLabels) {
  const Sample sample;
  [[maybe_unused]] const auto& [time, duration, count, weight, thread, interpreter, stack, state,
                                wait, measure, task, parent_task, callback] = sample;
  EXPECT_EQ(one_for_each_label().size(), 10);
}

TEST(Sample, ALogKeepsEveryLabel) {
  struct Kept final : Sink {
    void add_sample(const Sample& sample) override { samples.push_back(sample); }
    std::vector<Sample> samples;
  } kept;
  SampleLog log;
  for (const Sample& sample : one_for_each_label()) log.add_sample(sample);
  log.replay(kept, "");
  EXPECT_EQ(kept.samples, one_for_each_label());
}

TEST(Sample, RenumberingChangesEachIdOfAKindAndNothingElse) {
  const auto next = [](TaskId id) { return TaskId{index_of(id) + 10}; };
  const Sample sample{
      .thread = ThreadId{1}, .task = TaskId{2}, .parent_task = TaskId{3}, .callback = 4};
  EXPECT_EQ(
      renumbered(sample, next),
      (Sample{
          .thread = ThreadId{1}, .task = TaskId{12}, .parent_task = TaskId{13}, .callback = 4}));
}

TEST(Tally, TellsApartWhatItIsAskedToAndAlwaysTheMeasures) {
  std::vector<size_t> sizes;
  for (const Apart apart : {Apart::Stacks, Apart::Threads, Apart::States, Apart::Tasks}) {
    Tally tally(apart);
    for (int round = 0; round < 2; ++round) {
      for (const Sample& sample : one_for_each_label()) tally.add_sample(sample);
    }
    const auto other = std::ranges::find(tally.rows(), MeasureId{1}, &Sample::measure);
    ASSERT_NE(other, tally.rows().end());
    EXPECT_EQ(other->weight, 2);
    sizes.push_back(tally.rows().size());
  }
  EXPECT_THAT(sizes, testing::ElementsAre(3, 4, 7, 8));
}

TEST(Tally, FindsItsRowsAgainAfterItHasGrown) {
  Tally tally;
  for (int round = 0; round < 2; ++round) {
    for (uint32_t i = 0; i < 1000; ++i)
      ASSERT_EQ(tally.add({.thread = ThreadId{i % 7}, .stack = StackId{i / 7}}), i);
  }
}

TEST(Sieve, DropsOtherThreadsAndStacksAndMarksWhatItEmpties) {
  Profile profile;
  Stacks& stacks = profile.stacks;
  const auto call = [&](StackId caller, std::string_view name) {
    return stacks.push(caller,
                       stacks.intern(Frame{stacks.intern(Function{.name = stacks.intern(name)})}));
  };
  const StackId outer = call({}, "outer");
  const StackId inner = call(outer, "inner");
  const StackId other = call({}, "other");
  const ProcessId process = profile.processes.add({.pid = 5});
  const ProcessId stranger = profile.processes.add({.pid = 6});
  const ThreadId kept = profile.threads.add({process, 5});
  const ThreadId dropped = profile.threads.add({stranger, 6});

  Sieve sieve(profile, {.processes = {"5"}, .stacks = {.focus = {"outer"}, .hide = {"outer"}}});
  EXPECT_TRUE(sieve.keeps(kept) && sieve.keeps(process));
  EXPECT_FALSE(sieve.keeps(dropped) || sieve.keeps(stranger));
  EXPECT_EQ(sieve.sift(inner), call({}, "inner"));
  EXPECT_EQ(sieve.sift(outer), stacks.push({}, stacks.marker(kHiddenMarker)));
  EXPECT_EQ(sieve.sift(other), std::nullopt);
  EXPECT_EQ(sieve.sift(StackId::None), std::nullopt);
}

}  // namespace
}  // namespace truestack
