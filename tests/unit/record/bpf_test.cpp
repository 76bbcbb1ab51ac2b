#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/quantity.h"
#include "engines/bpf/support.h"
#include "engines/bpf/thread_history.h"

namespace truestack {
namespace {

using testing::HasSubstr;
using testing::Optional;

TEST(BpfSupport, RefusesKernelsThatLackLoopsOrCanFreeze) {
  EXPECT_THAT(why_kernel_is_unfit("5.15.0-91-generic", "#101-Ubuntu SMP"),
              Optional(HasSubstr("no loops")));
  for (const char* release : {"5.19.17", "6.0.0", "6.1.35", "6.2.0-39-generic", "6.3.9"})
    EXPECT_THAT(why_kernel_is_unfit(release, "#1 SMP"), Optional(HasSubstr("freeze"))) << release;
  for (const char* release : {"5.17.0", "6.1.36", "6.3.10", "6.8.0-1-generic", "7.0"})
    EXPECT_EQ(why_kernel_is_unfit(release, "#1 SMP"), std::nullopt) << release;
}

TEST(BpfSupport, TakesDebiansNumberFromItsVersion) {
  EXPECT_TRUE(why_kernel_is_unfit("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
  EXPECT_FALSE(why_kernel_is_unfit("6.1.0-18-amd64", "#1 SMP Debian 6.1.76-1 (2024-02-01)"));
  const auto raspberry = [](const std::string& release, const std::string& number) {
    return why_kernel_is_unfit(release,
                               "#1 SMP PREEMPT Debian 1:" + number + "-1+rpt1 (2025-09-16)");
  };
  EXPECT_EQ(raspberry("6.12.47+rpt-rpi-v8", "6.12.47"), std::nullopt);
  EXPECT_EQ(raspberry("6.1.0-rpi7-rpi-v8", "6.1.63"), std::nullopt);
  EXPECT_THAT(raspberry("6.1.0-rpi1-rpi-v8", "6.1.21"), Optional(HasSubstr("freeze")));
}

struct Ledger final : ThreadSink {
  bool take(const Reading& /*reading*/, int64_t /*now*/) override { return true; }
  bool has_reading() const override { return true; }
  void weigh(uint64_t weight, int64_t time_ns, Counted counted) override {
    count(1, time_ns, counted);
    ticks[counted] += weight - 1;
  }
  void weigh_frameless(uint64_t /*ticks*/, int64_t /*time_ns*/) override {}
  void lose(uint64_t count, int64_t /*time_ns*/) override { lost += count; }

  void count(uint64_t count, int64_t time_ns, Counted counted) override {
    EXPECT_GE(time_ns, latest_ns);
    latest_ns = time_ns + static_cast<int64_t>(count - 1) * kMillisecond;
    ticks[counted] += count;
  }

  std::map<Counted, uint64_t> ticks;
  uint64_t lost = 0;
  int64_t latest_ns = 0;
};

struct History : testing::Test {
  using enum ThreadSink::Counted;

  static constexpr uint64_t kStart = 5 * kSecond;
  static constexpr uint64_t at_ms(uint64_t ms) { return kStart + ms * kMillisecond; }

  std::unique_ptr<ThreadSink> sink = std::make_unique<Ledger>();
  Ledger& ledger = dynamic_cast<Ledger&>(*sink);
  ts_control control{.start_ns = kStart, .period_ns = kMillisecond};
  ThreadHistory history{sink, control};
};

TEST_F(History, SplitsAnAbsenceWhereTheThreadWasWoken) {
  history.begin_absence(at_ms(10));
  history.count_absence(at_ms(25));
  history.end_absence({at_ms(10), at_ms(40), at_ms(47), 1});
  EXPECT_EQ(ledger.ticks[AsRead], 30);
  EXPECT_EQ(ledger.ticks[WaitingForCpu], 7);
}

TEST_F(History, LosesAnAbsenceThatWasNotObserved) {
  history.end_absence({at_ms(10), at_ms(12), at_ms(14), 1});
  EXPECT_TRUE(ledger.ticks.empty());
  EXPECT_EQ(ledger.lost, 4);
}

TEST_F(History, CountsShortAbsencesFairlyAndKeepsSamplesInOrder) {
  for (uint64_t ms = 0; ms < 40'000; ms += 4) {
    const uint64_t end = at_ms(ms + 2) + 250 * kMicrosecond;
    history.begin_absence(at_ms(ms));
    history.end_absence({at_ms(ms), end, end, 1});
    history.add_tick(end + kMicrosecond);
  }
  EXPECT_NEAR(static_cast<double>(ledger.ticks[AsRead]), 22'500, 200);
}

TEST_F(History, WeighsTheRareTicksOfAStrideFairlyThoughTheWaitsAreInStepWithIt) {
  constexpr uint64_t kStride = 8;
  for (uint64_t ms = 0; ms < 400'000; ms += kStride) {
    history.begin_absence(at_ms(ms));
    history.end_absence({at_ms(ms), at_ms(ms + 2), at_ms(ms + 3), kStride});
  }
  EXPECT_NEAR(static_cast<double>(ledger.ticks[AsRead]), 100'000, 3000);
  EXPECT_NEAR(static_cast<double>(ledger.ticks[WaitingForCpu]), 50'000, 3000);
}

TEST_F(History, DoesNotWeighAnAbsenceThatAFlushHasBegunToCount) {
  history.begin_absence(at_ms(0));
  history.count_absence(at_ms(5));
  history.end_absence({at_ms(0), at_ms(12), at_ms(12), 8});
  EXPECT_EQ(ledger.ticks[AsRead], 12);
}

}  // namespace
}  // namespace truestack
