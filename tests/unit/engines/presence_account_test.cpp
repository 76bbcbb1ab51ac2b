#include "engines/ticks/presence_account.h"

#include <gtest/gtest.h>

#include <random>

#include "base/quantity.h"

namespace truestack {
namespace {

TEST(PresenceAccount, TimeThatAHypervisorTookIsNotEarned) {
  PresenceAccount account(kMillisecond);
  uint64_t earned = 0;
  int64_t cpu_ms = 0;
  for (int tick = 0; tick < 1000; ++tick) {
    if (tick % 100 >= 30) ++cpu_ms;
    earned += account.earn(1, cpu_ms * kMillisecond, 1);
  }
  EXPECT_GE(earned, 700);
  EXPECT_LE(earned, 712);
}

TEST(PresenceAccount, AClockThatMovesOnlyAtSlowKernelTicksCostsNothing) {
  PresenceAccount account(kMillisecond);
  for (int64_t tick = 0; tick < 1000; ++tick)
    ASSERT_EQ(account.earn(1, tick / 10 * 10 * kMillisecond, 1), 1) << tick;
}

TEST(PresenceAccount, ShortRunsKeepTheTicksThatChanceGivesThem) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test is seeded
  std::bernoulli_distribution is_caught(0.3);
  uint64_t caught = 0;
  uint64_t earned = 0;
  for (int thread = 0; thread < 50; ++thread) {
    PresenceAccount account(kMillisecond);
    for (int64_t run = 1; run <= 5000; ++run) {
      if (!is_caught(random)) continue;
      ++caught;
      earned += account.earn(1, run * 300 * kMicrosecond, static_cast<uint64_t>(run));
    }
  }
  EXPECT_GE(earned, caught - caught / 2000);
}

TEST(PresenceAccount, ALateLookEarnsNoMoreThanTheThreadHasRun) {
  PresenceAccount account(kMillisecond);
  EXPECT_EQ(account.earn(1, kMillisecond, 1), 1);
  EXPECT_LE(account.earn(30, 3 * kMillisecond, 2), 7);
  EXPECT_EQ(PresenceAccount(kMillisecond).earn(30, 0, 0), 30);
}

}  // namespace
}  // namespace truestack
