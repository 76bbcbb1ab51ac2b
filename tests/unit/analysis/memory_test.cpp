#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "analysis/memory/memory_analysis.h"
#include "base/quantity.h"

namespace truestack {
namespace {

constexpr double kMegabyte = 1e6;

struct Memory : testing::Test {
  StackId stack_of(std::string_view name, std::string_view file = "app.py") {
    Stacks& stacks = profile.stacks;
    const Function function{.name = stacks.intern(name), .file = stacks.intern(file)};
    return stacks.push({}, stacks.intern(Frame{stacks.intern(function)}));
  }

  // `megabytes` takes the time in seconds. Imports run for the first `importing` of them.
  std::vector<ResidentGrowth> growth_of(double seconds,
                                        const std::function<double(double)>& megabytes,
                                        double importing = 0) {
    MemoryAnalysis analysis(profile, {});
    profile.info.duration_ns = std::llround(seconds * 1e9);
    for (int64_t time_ns = 0; time_ns < profile.info.duration_ns; time_ns += 20 * kMillisecond) {
      const double time = static_cast<double>(time_ns) / 1e9;
      Sample sample{.time_ns = time_ns,
                    .thread = thread,
                    .stack = time < importing ? stack_of("load", "<frozen importlib._bootstrap>")
                                              : stack_of("work")};
      sample.state.set(StateBit::OnCpu, true);
      analysis.add_sample(sample);
      analysis.add_memory({time_ns, process, static_cast<uint64_t>(megabytes(time) * kMegabyte)});
    }
    return analysis.conclude().resident_growth;
  }

  Profile profile;
  ProcessId process = profile.processes.add({.pid = 1});
  ThreadId thread = profile.threads.add({process, 1});
};

TEST_F(Memory, ALeakIsFoundWithItsRate) {
  const std::vector<std::function<double(double)>> leaks{
      [](double time) { return 30 + 2 * time; },
      [](double time) { return 30 + 2 * time + 80 * std::fmod(time, 1); },
      [](double time) { return time < 3 ? 900 : 30 + 2 * time; },
      [](double time) { return time > 57 ? 10 : 30 + 2 * time; },
      [](double time) { return 30 + 2 * std::max(time, 25.0); },
  };
  for (const auto& leak : leaks) {
    const auto found = growth_of(60, leak);
    ASSERT_EQ(found.size(), 1);
    EXPECT_NEAR(found[0].span.bytes_per_second(), 2 * kMegabyte, 0.3 * kMegabyte);
  }
  EXPECT_EQ(growth_of(2, [](double time) { return 10 + 50 * time; }).size(), 1);
}

TEST_F(Memory, WhatIsNoLeakRaisesNoAlarm) {
  const std::vector<std::function<double(double)>> others{
      [](double time) { return 10 + 100 * std::min(time, 5.0); },
      [](double time) { return 10 + 10 * std::min(time, 35.0); },
      [](double time) { return time < 30 ? 20 : 500; },
      [](double time) { return 20 + 100 * std::floor(time / 15); },
      [](double time) { return 20 + 30 * std::fmod(time, 10); },
      [](double time) { return 20 + time / 20; },
      [](double time) { return 500 * (1 - std::exp(-time / 8)); },
  };
  for (const auto& other : others) EXPECT_THAT(growth_of(60, other), testing::IsEmpty());
  const auto rising = [](double time) { return 10 + 100 * time; };
  EXPECT_THAT(growth_of(0.8, rising), testing::IsEmpty());
  EXPECT_THAT(growth_of(4, rising, 3.8), testing::IsEmpty());
}

TEST_F(Memory, OnlyTheStackThatLeaksGrows) {
  const StackId leak = stack_of("leak");
  const StackId ring = stack_of("ring");
  const StackId step = stack_of("step");
  MemoryAnalysis analysis(profile, {});
  const auto change = [&](int64_t tick, int64_t born, StackId stack, uint64_t bytes,
                          HeapEvent event) {
    analysis.add_heap(
        {tick * 10 * kMillisecond, born * 10 * kMillisecond, bytes, 1, thread, stack, event});
  };
  for (int64_t tick = 0; tick < 1000; ++tick) {
    if (tick >= 50) change(tick, tick - 50, ring, 500'000, HeapEvent::Freed);
    change(tick, tick, leak, 100'000, HeapEvent::Allocated);
    change(tick, tick, ring, 500'000, HeapEvent::Allocated);
    if (tick == 500) change(tick, tick, step, 5'000'000, HeapEvent::Allocated);
  }
  const MemoryFindings& findings = analysis.conclude();
  if (!findings.heap_growth || !findings.peak) FAIL();
  const HeapGrowth& growth = *findings.heap_growth;
  EXPECT_NEAR(growth.span.bytes_per_second(), 10 * kMegabyte, kMegabyte);
  EXPECT_EQ(growth.stacks.by_stack().at(index_of(leak)), growth.stacks.total());
  EXPECT_NEAR(growth.stacks.total(), growth.span.bytes, 0.1 * growth.span.bytes);
  EXPECT_EQ(findings.peak->sampled_bytes, 130 * kMegabyte);
  EXPECT_EQ(findings.allocated.total(), 605 * kMegabyte);
}

// So many stacks that the ledger closes accounts on the way.
TEST_F(Memory, TheLedgerAgreesWithCopyingEachPeak) {
  std::minstd_rand chance;  // NOLINT(bugprone-random-generator-seed): a test must repeat
  MomentLedger ledger(profile, {});
  std::vector<HeapChange> alive;
  std::vector<HeapChange> at_peak;
  uint64_t sum = 0;
  uint64_t most = 0;
  for (int64_t time = 1; time < 40'000; ++time) {
    if (chance() % 200 >= alive.size()) {
      alive.push_back({time, time, 1 + chance() % 100'000, 1, thread,
                       stack_of(std::to_string(chance() % 20'000)), HeapEvent::Allocated});
      ledger.add(alive.back());
      sum += alive.back().bytes;
    } else {
      std::swap(alive[chance() % alive.size()], alive.back());
      HeapChange freed = alive.back();
      alive.pop_back();
      freed.time_ns = time;
      freed.event = HeapEvent::Freed;
      ledger.add(freed);
      sum -= freed.bytes;
    }
    if (sum > most) at_peak = alive;
    most = std::max(most, sum);
  }
  ledger.conclude();
  for (const auto& [mode, blocks] : {std::pair(Mode::Peak, at_peak), {Mode::Held, alive}}) {
    StackWeights expected;
    for (const HeapChange& block : blocks)
      expected.add_sample({.weight = static_cast<double>(block.bytes), .stack = block.stack});
    StackWeights found;
    ledger.weigh(mode, {}, found);
    EXPECT_EQ(found.by_stack(), expected.by_stack());
    EXPECT_EQ(found.observations(), blocks.size());
  }
}

}  // namespace
}  // namespace truestack
