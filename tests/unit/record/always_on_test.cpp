#include <gmock/gmock.h>

#include "record/rolling/period_cutter.h"

namespace truestack {
namespace {

struct Collected final : Sink {
  void add_sample(const Sample& sample) override { samples.push_back(sample); }
  void add_heap(const HeapChange& change) override { changes.push_back(change); }

  std::vector<Sample> samples;
  std::vector<HeapChange> changes;
};

struct Cutting : testing::Test {
  static constexpr int64_t kEveryNs = 1'000'000'000;

  const std::vector<Sample>& samples_of(size_t number) const {
    return dynamic_cast<Collected&>(*closed.at(number)->sink).samples;
  }

  const std::vector<HeapChange>& changes_of(size_t number) const {
    return dynamic_cast<Collected&>(*closed.at(number)->sink).changes;
  }

  Profile recording;
  ThreadId thread = recording.threads.add({.tid = 7});
  std::vector<std::shared_ptr<Period>> closed;
  PeriodCutter cutter{
      recording,
      {kEveryNs, std::nullopt, [](Profile&) { return std::make_unique<Collected>(); },
       [this](std::shared_ptr<Period> period) { closed.push_back(std::move(period)); }}};
};

TEST_F(Cutting, ARunIsSplitWhereThePeriodsEnd) {
  constexpr int64_t kStep = kEveryNs / 10;
  cutter.add_sample({8 * kStep, 12 * kStep, 13, 13, thread});
  cutter.finish();
  EXPECT_THAT(samples_of(0), testing::ElementsAre(Sample{8 * kStep, kStep, 2, 2, thread}));
  EXPECT_THAT(samples_of(1), testing::ElementsAre(Sample{0, 9 * kStep, 10, 10, thread}));
  EXPECT_THAT(samples_of(2), testing::ElementsAre(Sample{0, 0, 1, 1, thread}));
}

TEST_F(Cutting, AWeighedSampleIsSplitAndObservedOnce) {
  constexpr int64_t kPeriod = kEveryNs / 10;
  recording.info = {.measures = {{.period_ns = kPeriod}}, .has_times = true, .engine = "timer"};
  cutter.add_sample({8 * kPeriod, 0, 1, 5, thread});
  cutter.finish();
  EXPECT_THAT(samples_of(0), testing::ElementsAre(Sample{8 * kPeriod, 0, 1, 2, thread}));
  EXPECT_THAT(samples_of(1), testing::ElementsAre(Sample{0, 0, 0, 3, thread}));
}

TEST_F(Cutting, ASampleForAClosedPeriodIsCountedAsLost) {
  cutter.add_sample({.thread = thread});
  cutter.settle(kEveryNs * 3 / 2);
  cutter.add_sample({.time_ns = 5, .thread = thread});
  cutter.finish();
  EXPECT_EQ(samples_of(0).size(), 1);
  EXPECT_THAT(samples_of(1), testing::IsEmpty());
  EXPECT_EQ(closed[1]->profile.info.quality.lost, 1);
}

TEST_F(Cutting, EachPeriodStartsWithWhatIsAlive) {
  using enum HeapEvent;
  const ThreadId owner = recording.threads.add({.tid = 8});
  cutter.add_heap({5, 5, 100, 1, owner, {}, Allocated});
  cutter.add_heap({6, 6, 200, 2, owner, {}, Allocated});
  const Profile old = std::exchange(recording, {});
  ProfileCopier keep(old, recording);
  cutter.follow(keep);
  cutter.add_heap({2 * kEveryNs + 7, 5, 100, 1, keep(owner), {}, Freed});
  cutter.add_sample({.time_ns = 3 * kEveryNs, .thread = keep(owner)});
  cutter.finish();
  const auto found = [](int64_t born_ns, uint64_t count) {
    return HeapChange{0, born_ns, 100 * count, count, ThreadId{1}, {}, Found};
  };
  using testing::ElementsAre;
  EXPECT_THAT(changes_of(1), ElementsAre(found(5 - kEveryNs, 1), found(6 - kEveryNs, 2)));
  EXPECT_THAT(changes_of(2),
              ElementsAre(found(5 - 2 * kEveryNs, 1), found(6 - 2 * kEveryNs, 2),
                          HeapChange{7, 5 - 2 * kEveryNs, 100, 1, ThreadId{1}, {}, Freed}));
  EXPECT_THAT(changes_of(3), ElementsAre(found(6 - 3 * kEveryNs, 2)));
  EXPECT_EQ(closed[3]->profile.threads[ThreadId{1}].tid, 8);
}

TEST_F(Cutting, AThreadStaysOneRowThroughARenewal) {
  const ThreadId survivor = recording.threads.add({.tid = 8});
  cutter.add_sample({.thread = thread});
  cutter.add_sample({.thread = survivor});
  const Profile old = std::exchange(recording, {});
  ProfileCopier keep(old, recording);
  const ThreadId renumbered = keep(survivor);
  cutter.follow(keep);
  cutter.add_sample({.thread = renumbered});
  cutter.finish();
  EXPECT_EQ(closed[0]->profile.threads.size(), 3);
  EXPECT_EQ(closed[0]->profile.threads[samples_of(0)[2].thread].tid, 8);
}

}  // namespace
}  // namespace truestack
