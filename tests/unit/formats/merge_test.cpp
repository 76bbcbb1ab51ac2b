#include "formats/transform/merge.h"

#include <gmock/gmock.h>

#include "analysis/selection/selection.h"
#include "base/quantity.h"
#include "formats/support.h"

namespace truestack {
namespace {

using testing::ElementsAre;

constexpr int64_t kStart = 1'700'000'000 * kSecond + 123;

// A second of thread 7 in process 7, with one sample at its start.
struct Recorded {
  int64_t start_ns = kStart;
  uint64_t pid_space = 0;
};

struct Merged {
  explicit Merged(const std::vector<Recorded>& inputs) {
    const auto read = [&](const std::string& name, Profile& into, Sink& sink) {
      const Recorded& input = inputs.at(std::stoul(name));
      into.info = {.start_unix_ns = input.start_ns, .duration_ns = kSecond, .has_times = true};
      const ProcessId process = into.processes.add({.pid = 7, .pid_space = input.pid_space});
      const ThreadId thread = into.threads.add({process, 7, into.stacks.intern(name)});
      sink.add_sample({.thread = thread, .task = into.tasks.add({into.stacks.intern("nap")})});
      sink.add_memory({.process = process, .resident_bytes = 100 + std::stoul(name)});
    };
    std::vector<std::string> names;
    while (names.size() < inputs.size()) names.push_back(std::to_string(names.size()));
    Tally tally;
    ForwardingSink both({&tally, &collector});
    merge_profiles(names, read, profile, both);
    census = take_census(profile, tally.rows(), tally.memory());
  }

  // The rows of threads, and how many threads and processes a report counts.
  std::vector<size_t> counts() const {
    return {profile.threads.size() - 1, census.threads.size(), census.processes.size()};
  }

  Profile profile;
  Collector collector;
  Census census;
};

TEST(Merge, PeriodsShareTheirRowsInOrderOfTime) {
  const Merged merged({{kStart + kSecond, 5}, {kStart, 5}});
  EXPECT_THAT(merged.counts(), ElementsAre(1, 1, 1));
  EXPECT_EQ(merged.profile.tasks.size(), 2);
  EXPECT_THAT(merged.collector.samples,
              ElementsAre(Sample{.time_ns = 0, .thread = ThreadId{1}, .task = TaskId{1}},
                          Sample{.time_ns = kSecond, .thread = ThreadId{1}, .task = TaskId{1}}));
  EXPECT_EQ(merged.profile.stacks[merged.census.threads[0].name], "0");  // the later name
  EXPECT_EQ(merged.census.processes[0].peak_resident_bytes, 101);
}

TEST(Merge, APidIsOneProcessOnlyInOnePidSpace) {
  const int64_t later = kStart + 60 * kSecond + 1;
  EXPECT_THAT(Merged({{kStart, 5}, {later, 5}}).counts(), ElementsAre(1, 1, 1));
  EXPECT_THAT(Merged({{kStart, 5}, {later, 6}}).counts(), ElementsAre(2, 2, 2));
  EXPECT_THAT(Merged({{kStart, 5}, {kStart + kSecond, 6}}).counts(), ElementsAre(2, 2, 2));
}

TEST(Merge, OverlappingRecordingsOfOneThreadKeepRowsOfTheirOwn) {
  EXPECT_THAT(Merged({{kStart, 5}, {kStart + 1, 5}}).counts(), ElementsAre(2, 1, 1));
}

TEST(Merge, WithoutAPidSpaceOnlyExactStartsShowOneRecording) {
  EXPECT_THAT(Merged({{kStart}, {kStart + 3 * kSecond}}).counts(), ElementsAre(1, 1, 1));
  EXPECT_THAT(Merged({{kStart}, {kStart + 3 * kSecond + 1}}).counts(), ElementsAre(2, 2, 2));
  EXPECT_THAT(Merged({{60 * kSecond}, {61 * kSecond}}).counts(), ElementsAre(2, 2, 2));
}

std::vector<int64_t> merged_times(int64_t second_start_ns) {
  Profile profile;
  Collector collector;
  const auto read = [&](const std::string& name, Profile& into, Sink& sink) {
    into.info = {.start_unix_ns = name == "first" ? 1000 : second_start_ns,
                 .duration_ns = 100,
                 .has_times = true};
    sink.add_sample({.time_ns = 5});
  };
  merge_profiles({"first", "second"}, read, profile, collector);
  return {collector.samples[0].time_ns, collector.samples[1].time_ns, *profile.info.duration_ns};
}

TEST(Merge, AlignsRecordingsThatOverlapAndChainsOthers) {
  EXPECT_EQ(merged_times(980), (std::vector<int64_t>{5, 25, 120}));
  EXPECT_EQ(merged_times(5000), (std::vector<int64_t>{5, 105, 200}));
}

}  // namespace
}  // namespace truestack
