#include <gtest/gtest.h>

#include "analysis/wait_analysis.h"
#include "base/quantity.h"

namespace truestack {
namespace {

class Waits : public testing::Test {
 protected:
  Waits() {
    profile.info = {.period_ns = kMillisecond, .has_times = true, .engine = "pause"};
    process = profile.processes.add({.pid = 1});
  }

  ThreadId thread(ProcessId in) { return profile.threads.add({in, profile.threads.size()}); }

  StackId stack(std::string_view name) {
    Stacks& stacks = profile.stacks;
    const Function function{.name = stacks.intern(name), .file = stacks.intern("app.py")};
    return stacks.push({}, stacks.intern(Frame{stacks.intern(function)}));
  }

  static Sample run(ThreadId thread, StackId stack, int64_t first_tick, int64_t ticks) {
    Sample sample{.time_ns = first_tick * kMillisecond,
                  .duration_ns = (ticks - 1) * kMillisecond,
                  .count = static_cast<uint64_t>(ticks),
                  .weight = static_cast<double>(ticks),
                  .thread = thread,
                  .stack = stack};
    sample.state.set(StateBit::WaitsForGil, false);
    return sample;
  }

  void add(Sample sample, StateBit bit) {
    sample.state.set(bit, true);
    analysis.add_sample(sample);
  }

  void add_callback(Sample sample, uint32_t callback) {
    sample.callback = callback;
    add(sample, StateBit::OnCpu);
  }

  Profile profile;
  ProcessId process{};
  Tally threads;
  WaitAnalysis analysis{profile, {}, {&threads}};
};

TEST_F(Waits, AGilWaitIsChargedOnlyToThoseWhoHeldThatGilAtThatTime) {
  const ThreadId waiter = thread(process);
  const ThreadId holder = thread(process);
  const ThreadId stranger = thread(profile.processes.add({.pid = 2}));
  add(run(waiter, stack("wait"), 100, 100), StateBit::WaitsForGil);
  add(run(stranger, stack("elsewhere"), 0, 300), StateBit::HoldsGil);
  add(run(holder, stack("before"), 0, 100), StateBit::HoldsGil);
  add(run(holder, stack("first"), 100, 30), StateBit::HoldsGil);
  add(run(holder, stack("second"), 140, 500), StateBit::HoldsGil);

  const Findings::GilThread found = analysis.conclude(profile).gil.at(0);
  EXPECT_EQ(found.thread, waiter);
  EXPECT_EQ(found.waiting, 100);
  ASSERT_EQ(found.holders.size(), 2);
  EXPECT_EQ(found.holders[0].stack, stack("second"));
  EXPECT_EQ(found.holders[0].weight, 60);
  EXPECT_EQ(found.holders[1].stack, stack("first"));
  EXPECT_EQ(found.holders[1].weight, 30);
}

TEST_F(Waits, HoldersThatAreWrittenLateStillCountInALongRecording) {
  const ThreadId waiter = thread(process);
  const ThreadId holder = thread(process);
  for (int64_t tick = 0; tick < 20'000; ++tick) {
    add(run(waiter, stack("wait"), tick, 1), StateBit::WaitsForGil);
    if (tick % 1000 == 999) add(run(holder, stack("hold"), tick - 999, 1000), StateBit::HoldsGil);
  }
  EXPECT_EQ(analysis.conclude(profile).gil_holders.at(0).weight, 20'000);
}

TEST_F(Waits, AStallEndsWithItsCallbackAndSpansLostTicks) {
  const ThreadId loop = thread(process);
  for (uint32_t tick = 0; tick < 100; ++tick)
    add_callback(run(loop, stack("quick"), tick, 1), tick + 1);
  add_callback(run(loop, stack("slow"), 100, 10), 500);
  add_callback(run(loop, stack("slow"), 110, 1), 0);  // unsure
  add_callback(run(loop, stack("slow"), 120, 10), 500);
  add_callback(run(loop, stack("slow"), 130, 5), 502);

  const std::vector<Stall> stalls = analysis.conclude(profile).stalls;
  ASSERT_EQ(stalls.size(), 1);
  EXPECT_EQ(stalls[0].start_ns, 100 * kMillisecond);
  EXPECT_EQ(stalls[0].duration_ns, 30 * kMillisecond);
  EXPECT_EQ(stalls[0].times, 2);
  EXPECT_EQ(stalls[0].total_ns, 35 * kMillisecond);
}

TEST_F(Waits, TasksAreKeptFromTheThreadsAndFiltersApplyToThem) {
  const ThreadId loop = thread(process);
  add(run(loop, stack("idle"), 0, 10), StateBit::OnCpu);
  add(run(loop, stack("reader"), 0, 70), StateBit::TaskTime);
  add(run(loop, stack("writer"), 0, 30), StateBit::TaskTime);

  EXPECT_EQ(threads.rows().size(), 1);
  EXPECT_EQ(analysis.conclude(profile).tasks->total, 100);
  EXPECT_EQ(analysis.conclude(profile, {.stacks = {.focus = {"writer"}}}).tasks->total, 30);
}

}  // namespace
}  // namespace truestack
