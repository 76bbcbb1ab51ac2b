#include <gmock/gmock.h>
#include <unistd.h>

#include <random>

#include "../../support/made_channel.h"
#include "agent/timer/walk_budget.h"
#include "engines/cpu_budget.h"
#include "engines/idle_watch.h"
#include "engines/ticks/absence_account.h"
#include "engines/timer/support.h"

namespace truestack {
namespace {

using testing::ElementsAre;

// The time of each sample, and the name of its function or else "unsure".
std::vector<std::string> drain_names(AgentChannel& channel) {
  UnreadableMemory memory;
  std::vector<std::string> seen;
  channel.drain(make_layout({0x030D01F0}), memory, [&](const OwnSample& sample) {
    const ThreadStack& stack = sample.reading.stacks[0];
    seen.push_back(std::to_string(sample.time_ns) + " " +
                   std::string(stack.is_unsure ? "unsure" : stack.frames[0].code->code.name()));
  });
  return seen;
}

TEST(AgentChannel, GivesTheSamplesOfAllLanesInOrderAndOnce) {
  MadeChannel made;
  AgentChannel channel(made.bytes(), made.shape());
  made.write(1, MadeChannel::code());
  made.write(1, MadeChannel::event(20));
  made.write(0, MadeChannel::event(10));
  made.write(0, MadeChannel::event(30));
  EXPECT_THAT(drain_names(channel), ElementsAre("10 work", "20 work", "30 work"));
  EXPECT_THAT(drain_names(channel), ElementsAre());
  EXPECT_EQ(made.header().lanes[0].read, made.header().lanes[0].written);
}

TEST(AgentChannel, ReadsARecordThatWrapsAround) {
  MadeChannel made;
  AgentChannel channel(made.bytes(), made.shape());
  made.write(0, std::string(made.shape().ring_bytes - 64, '\xFF'));
  EXPECT_THAT(drain_names(channel), ElementsAre());
  made.write(0, MadeChannel::code());
  made.write(0, MadeChannel::event(1));
  EXPECT_THAT(drain_names(channel), ElementsAre("1 work"));
}

TEST(AgentChannel, PassesOverWhatMakesNoSense) {
  MadeChannel made;
  AgentChannel channel(made.bytes(), made.shape());
  made.write(0, MadeChannel::code() + "longer than it says");
  made.write(0, MadeChannel::event(1, 1000));
  made.write(0, MadeChannel::event(2));
  made.write_raw(0, std::string(16, '\xFF'));
  made.header().lanes[1].written = UINT64_MAX - 7;
  EXPECT_THAT(drain_names(channel), ElementsAre("2 unsure"));
  made.header().version = 0x036300F0;
  EXPECT_FALSE(channel.heritage());
}

TEST(CpuBudget, KeepsReadingToItsShare) {
  for (const auto& [period_ns, share] :
       {std::pair{10 * kMillisecond, 0.02}, {kMillisecond, 0.02}, {kMillisecond / 10, 0.2}}) {
    constexpr int64_t kCostNs = kMillisecond;
    constexpr int kReadings = 20'000;
    CpuBudget budget(period_ns, 0);
    int64_t now = 0;
    for (int i = 0; i < kReadings; ++i) now = budget.spend(kCostNs, now + kCostNs);
    EXPECT_NEAR(double{kReadings * kCostNs} / static_cast<double>(now), share, share / 20);
  }
}

TEST(CpuBudget, WhereCallsAreSlowItTakesUpToFourSharesToKeepReading) {
  const auto pace_ns = [](int64_t cost_ns) {
    constexpr int kReadings = 20'000;
    CpuBudget budget(kMillisecond, 0, true);
    int64_t now = 0;
    for (int i = 0; i < kReadings; ++i) now = budget.spend(cost_ns, now + cost_ns);
    return static_cast<double>(now) / kReadings;
  };
  EXPECT_NEAR(pace_ns(kMillisecond / 10), 5e6, 3e5);
  EXPECT_NEAR(pace_ns(2 * kMillisecond), 42e6, 2e6);
  EXPECT_NEAR(pace_ns(10 * kMillisecond), 135e6, 5e6);
}

TEST(CpuBudget, ABurstIsNotPaidForInOneGap) {
  EXPECT_LE(CpuBudget(kMillisecond, 0).spend(100 * kMillisecond, 0), 60 * kMillisecond);
}

TEST(IdleWatch, CountsOnlyTheCpusThatWeMayUse) {
  cpu_set_t cpus{};
  CPU_SET(1, &cpus);
  CPU_SET(10, &cpus);
  const std::string_view stat =
      "cpu  9 9 9 999 9\ncpu0 1 1 1 500 1\ncpu1 1 1 1 200 1\ncpu10 1 1 1 100 1\nintr 5 5 5 5 5\n";
  EXPECT_EQ(idle_time_ns(stat, cpus), 300 * kSecond / sysconf(_SC_CLK_TCK));
}

// For a thread that is off the CPUs half of the time, and is found so by `seen` of the looks.
std::pair<double, double> counted_and_unseen_shares(double seen) {
  constexpr int kLooks = 10'000;
  constexpr int64_t kWeight = 10;
  std::mt19937 random(1);  // NOLINT(cert-*,bugprone-random-generator-seed): a test must repeat
  AbsenceAccount account(kMillisecond);
  uint64_t counted = 0;
  uint64_t unseen = 0;
  for (int64_t look = 0; look < kLooks; ++look) {
    account.note_look(look * kWeight * kMillisecond, look * kWeight * kMillisecond / 2, look,
                      kWeight);
    unseen += account.take_unseen();
    const uint64_t ticks = std::bernoulli_distribution(seen)(random) ? account.allowed() : 0;
    account.count(ticks);
    counted += ticks;
  }
  return {static_cast<double>(counted) / (kLooks * kWeight),
          static_cast<double>(unseen) / (kLooks * kWeight)};
}

TEST(AbsenceAccount, MendsABiasAndLeavesChanceAlone) {
  using testing::DoubleNear;
  using testing::Pair;
  EXPECT_THAT(counted_and_unseen_shares(0.5), Pair(DoubleNear(0.5, 0.02), DoubleNear(0, 0.01)));
  EXPECT_THAT(counted_and_unseen_shares(0.9), Pair(DoubleNear(0.5, 0.02), DoubleNear(0, 0.01)));
  EXPECT_THAT(counted_and_unseen_shares(0.2), Pair(DoubleNear(0.2, 0.02), DoubleNear(0.3, 0.03)));
}

// Of a thread that is away at 7% of its ticks, and is then found away with that chance.
uint64_t unseen_of_rare_absences(double chance_to_find, unsigned seed) {
  std::mt19937 random(seed);
  AbsenceAccount account(kMillisecond);
  uint64_t unseen = 0;
  for (int64_t tick = 0; tick < 500; ++tick) {
    account.note_look(tick * kMillisecond, tick * 930 * kMicrosecond, tick, 1);
    unseen += account.take_unseen();
    if (std::bernoulli_distribution(0.07 * chance_to_find)(random)) account.count(1);
  }
  return unseen;
}

TEST(AbsenceAccount, OwnsUpToTheTimeThatAHypervisorTook) {
  AbsenceAccount account(kMillisecond);
  for (int64_t tick = 0; tick <= 500; ++tick)
    account.note_look(tick * kMillisecond, tick * 800 * kMicrosecond, 1, 1);
  EXPECT_THAT(account.take_unseen(), testing::AllOf(testing::Ge(88), testing::Le(100)));
}

TEST(AbsenceAccount, LeavesLittleToChanceOfAThreadThatIsSeldomAway) {
  EXPECT_GE(unseen_of_rare_absences(0, 1), 12);
  for (unsigned seed = 0; seed < 200; ++seed) EXPECT_EQ(unseen_of_rare_absences(1, seed), 0);
}

TEST(WalkBudget, OneSlowWalkCostsNoSampleAndManyTakeATwentieth) {
  timer::WalkBudget budget;
  budget.charge(4 * kMillisecond, 7 * kMillisecond);
  EXPECT_TRUE(budget.allows(8 * kMillisecond));

  int64_t walked_ns = 0;
  for (int64_t cpu_ns = 8 * kMillisecond; cpu_ns < 10 * kSecond; cpu_ns += 4 * kMillisecond) {
    if (!budget.allows(cpu_ns)) continue;
    budget.charge(cpu_ns, cpu_ns + kMillisecond);
    walked_ns += kMillisecond;
  }
  EXPECT_NEAR(walked_ns, 500 * kMillisecond, 5 * kMillisecond);
}

TEST(TimerSupport, TheProofAgreesWithTheKernelsVersion) {
  const int expected = why_no_timer() ? 1 : 0;
  EXPECT_EXIT(_exit(does_timer_cut_calls() ? 1 : 0), testing::ExitedWithCode(expected), "");
}

}  // namespace
}  // namespace truestack
