#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/waits/places.h"
#include "analysis/waits/wait_analysis.h"
#include "base/quantity.h"
#include "formats/common/naming.h"
#include "present/findings/finding.h"
#include "present/text/summary.h"

namespace truestack {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Waits : public testing::Test {
 protected:
  Waits() {
    profile.info = {
        .measures = {{.period_ns = kMillisecond}}, .has_times = true, .engine = "pause"};
    process = profile.processes.add({.pid = 1});
  }

  ThreadId thread(ProcessId in) { return profile.threads.add({in, profile.threads.size()}); }

  StackId stack(std::string_view name, int32_t line = kUnknown) {
    Stacks& stacks = profile.stacks;
    const Function function{.name = stacks.intern(name), .file = stacks.intern("app.py")};
    return stacks.push({}, stacks.intern(Frame{stacks.intern(function), line}));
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

  static Sample weighed(ThreadId thread, StackId stack, int64_t tick, double periods) {
    Sample sample = run(thread, stack, tick, 1);
    sample.weight = periods;
    return sample;
  }

  StackId marker(std::string_view name) {
    return profile.stacks.push({}, profile.stacks.marker(name));
  }

  std::string summary() {
    Selection selection(profile, threads, {});
    selection.findings = analysis.conclude(profile);
    const Overview overview(selection);
    SourceFiles sources(profile, {});
    return render_summary(overview, word_first_screen(overview, sources, 5), Terminal());
  }

  void add_wait(Sample sample, WaitReason reason) {
    sample.state.set(StateBit::OnCpu, false);
    sample.wait = reason;
    analysis.add_sample(sample);
  }

  void add(Sample sample, StateBit bit) {
    sample.state.set(bit, true);
    analysis.add_sample(sample);
  }

  void add_task(Sample sample) {
    sample.measure = profile.info.task_measure();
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
  add_task(run(loop, stack("reader"), 0, 70));
  add_task(run(loop, stack("writer"), 0, 30));

  EXPECT_EQ(threads.rows().size(), 1);
  EXPECT_EQ(analysis.conclude(profile).tasks->total, 100);
  EXPECT_EQ(analysis.conclude(profile, {.stacks = {.focus = {"writer"}}}).tasks->total, 30);
}

TEST_F(Waits, TasksOfThreadsAddUpOnlyWhileTheyOverlap) {
  const auto add_tasks = [&](int64_t first_tick, uint64_t count) {
    const ThreadId loop = thread(process);
    for (const int64_t tick : {first_tick, first_tick + 10}) {
      add_task({.time_ns = tick * kMillisecond,
                .count = count,
                .thread = loop,
                .stack = stack("nap"),
                .wait = WaitReason::Other});
    }
  };
  add_tasks(0, 3);
  add_tasks(5, 4);
  add_tasks(20, 5);
  EXPECT_EQ(analysis.conclude(profile).tasks->groups.at(0).most_at_once, 7);
}

TEST_F(Waits, TimeWithoutACpuIsAShareOfTheRunnableTime) {
  const ThreadId worker = thread(process);
  add(run(worker, stack("work"), 0, 60), StateBit::OnCpu);
  for (const WaitReason reason : {WaitReason::Cpu, WaitReason::Sleep}) {
    Sample wait = run(worker, stack("work"), reason == WaitReason::Cpu ? 60 : 100, 40);
    wait.wait = reason;
    analysis.add_sample(wait);
  }
  const auto words = word_findings(profile, profile.info.measure(), analysis.conclude(profile), 8);
  ASSERT_EQ(words.size(), 1);
  EXPECT_EQ(words[0].title, "Waiting for a CPU: 40 ms, 40.0% of the time that threads could run");
}

TEST_F(Waits, ACollectionIsWithoutItsWaitsForACpu) {
  const ThreadId worker = thread(process);
  add(run(worker, stack("work"), 0, 90), StateBit::OnCpu);
  Sample collecting = run(worker, stack("work"), 90, 10);
  collecting.state.set(StateBit::OnCpu, true);
  add(collecting, StateBit::InGc);
  collecting.state.set(StateBit::OnCpu, false);
  collecting.wait = WaitReason::Cpu;
  add(collecting, StateBit::InGc);
  const Findings findings = analysis.conclude(profile);
  EXPECT_EQ(findings.collections.at(0).weight, 10);
  EXPECT_EQ(findings.busy, 100);
}

TEST_F(Waits, OnlyALongWaitForTheGilHasAHeadline) {
  const ThreadId waiter = thread(process);
  const auto headline = [&](double waiting) {
    const Findings findings{.gil = {{.thread = waiter, .total = 1000, .waiting = waiting}}};
    return word_findings(profile, profile.info.measure(), findings, 8).at(0).headline;
  };
  EXPECT_EQ(headline(20), "");
  EXPECT_EQ(headline(50), "Thread 1 waited for the GIL for 5.0% of its time.");
}

TEST_F(Waits, AStallWithoutACpuSaysSo) {
  const Stall stall{.duration_ns = 200 * kMillisecond,
                    .parts = {{stack("serve"), WaitReason::Cpu, 200}}};
  EXPECT_EQ(word_findings(profile, profile.info.measure(), {.stalls = {stall}}, 8).at(0).headline,
            "The longest loop stall was 200 ms, mostly waiting for a CPU in serve (app.py). No "
            "other task ran meanwhile.");
}

TEST_F(Waits, AWeighedWaitIsChargedToTheHolderThatWasSeenNearestToIt) {
  const ThreadId waiter = thread(process);
  const ThreadId holder = thread(process);
  for (int64_t tick = 0; tick < 1000; tick += 100) {
    for (const int64_t at : {32, 36, 48})
      add(weighed(holder, stack("hog"), tick + at, 4), StateBit::HoldsGil);
    add(weighed(waiter, stack("wait"), tick, 38), StateBit::WaitsForGil);
    add(weighed(waiter, stack("wait"), tick + 38, 7), StateBit::WaitsForGil);
    for (const int64_t at : {0, 4, 8})
      add(weighed(holder, stack("other"), tick + at, 4), StateBit::HoldsGil);
  }
  const Findings::GilThread found = analysis.conclude(profile).gil.at(0);
  ASSERT_EQ(found.holders.size(), 1);
  EXPECT_EQ(found.holders[0].stack, stack("hog"));
  EXPECT_EQ(found.holders[0].weight, found.waiting);
}

TEST_F(Waits, AStallOfWeighedSamplesLastsNoLongerThanTheyShow) {
  const ThreadId loop = thread(process);
  for (int64_t tick = 0; tick < 40; tick += 4)
    add_callback(weighed(loop, stack("slow"), tick, 4), 1);
  add_callback(weighed(loop, stack("brief"), 100, 50), 2);
  add_callback(weighed(loop, stack("brief"), 150, 4), 2);
  add_callback(weighed(loop, stack("seen once"), 200, 50), 3);

  const std::vector<Stall> stalls = analysis.conclude(profile).stalls;
  ASSERT_EQ(stalls.size(), 2);
  EXPECT_EQ(stalls[0].duration_ns, 40 * kMillisecond);
  EXPECT_EQ(stalls[1].duration_ns, 10 * kMillisecond);
  EXPECT_DOUBLE_EQ(stalls[1].parts.at(0).weight, 10);
}

TEST_F(Waits, SleepersNeitherHideALossNorLeadTheSummary) {
  const ThreadId busy = thread(process);
  add(run(busy, stack("busy"), 0, 500), StateBit::OnCpu);
  analysis.add_loss({.thread = busy, .count = 500});
  add_wait(run(busy, stack("read", 7), 990, 10), WaitReason::Io);
  for (int i = 0; i < 100; ++i) {
    const ThreadId sleeper = thread(process);
    add(run(sleeper, stack("start"), 0, 1), StateBit::OnCpu);
    add_wait(run(sleeper, stack("nap"), 1, 999), WaitReason::Sleep);
  }
  profile.info.quality = {.observations = 100'510, .lost = 500};
  EXPECT_THAT(summary(),
              AllOf(HasSubstr("Threads that ran lost 45.0% of their samples"),
                    HasSubstr("45.0% lost"), ContainsRegex("10 ms io +app.py:7 +read"),
                    Not(ContainsRegex("sleep +")), HasSubstr("Left out: 100 idle threads")));
}

TEST_F(Waits, AThreadIsIdleOnlyIfItsWaitNeverEndsWhileOthersGoOn) {
  const ThreadId stuck = thread(process);
  add_wait(run(stuck, stack("acquire"), 0, 1000), WaitReason::Lock);
  add_wait(run(thread(process), stack("fetch"), 0, 500), WaitReason::Io);
  add_wait(run(profile.threads.add({.process = process, .is_main = true}), stack("join"), 0, 1000),
           WaitReason::Lock);
  EXPECT_THAT(analysis.conclude(profile).idle_threads, testing::IsEmpty());
  add(run(thread(process), stack("work"), 0, 1000), StateBit::OnCpu);
  EXPECT_THAT(analysis.conclude(profile).idle_threads, testing::ElementsAre(stuck));
}

TEST_F(Waits, AThreadThatWorksBetweenItsWaitsIsNotIdle) {
  const ThreadId downloader = thread(process);
  for (int start = 0; start < 1000; start += 50) {
    add_wait(run(downloader, stack("download"), start, 48), WaitReason::Io);
    add(run(downloader, stack("decode"), start + 48, 2), StateBit::OnCpu);
  }
  add(run(thread(process), stack("work"), 0, 1000), StateBit::OnCpu);
  EXPECT_THAT(analysis.conclude(profile).idle_threads, testing::IsEmpty());
}

TEST_F(Waits, AThreadThatKeepsWakingIsNotIdleThoughNoSampleSawItRun) {
  profile.info.engine = "pause";
  const ThreadId poller = thread(process);
  const ThreadId spinner = thread(process);
  const ThreadId thinned = thread(process);
  for (int tick = 0; tick < 1000; ++tick) {
    if (tick % 100 == 0) add_wait(run(poller, stack("poll"), tick, 100), WaitReason::Sleep);
    if (tick % 25 == 0) add_wait(weighed(thinned, stack("spin"), tick, 25), WaitReason::Sleep);
    add_wait(run(spinner, stack("spin"), tick, 1), WaitReason::Sleep);
  }
  add(run(thread(process), stack("work"), 0, 1000), StateBit::OnCpu);
  EXPECT_THAT(analysis.conclude(profile).idle_threads, testing::ElementsAre(poller));
}

TEST_F(Waits, MissedTimeIsJudgedAgainstTheCpuTime) {
  const ThreadId worker = thread(process);
  add(run(worker, stack("work"), 0, 600), StateBit::OnCpu);
  add(weighed(worker, marker(kNoPythonFrameMarker), 600, 100), StateBit::OnCpu);
  add(weighed(worker, marker(kMissedMarker), 700, 300), StateBit::OnCpu);
  add_wait(run(worker, stack("nap"), 1000, 99'000), WaitReason::Sleep);
  profile.info.quality = {.observations = 99'600, .lost = 0, .stops = 0, .kernel_cpu_ns = kSecond};
  EXPECT_THAT(summary(), AllOf(HasSubstr("No sample saw 30.0% of the CPU time"),
                               HasSubstr("30.0% lost"), Not(HasSubstr("stopped")),
                               HasSubstr("stacks for 60.0% of the 1 s of CPU time")));
}

TEST_F(Waits, ALowerRateIsAdvisedOnlyIfLostTicksExplainTheMissedTime) {
  profile.info.engine = "bpf";
  const ThreadId worker = thread(process);
  add(run(worker, stack("work"), 0, 700), StateBit::OnCpu);
  add(weighed(worker, marker(kMissedMarker), 700, 300), StateBit::OnCpu);
  profile.info.quality = {.observations = 700, .lost = 3, .kernel_cpu_ns = kSecond};
  EXPECT_THAT(summary(), AllOf(HasSubstr("No sample saw 30.0%"), Not(HasSubstr("Lower -r"))));
  profile.info.quality.lost = 280;
  EXPECT_THAT(summary(), HasSubstr("Lower -r"));
}

TEST_F(Waits, NativeThreadsLeadToTheLineThatWaitedWhileTheyWorked) {
  const ThreadId caller = thread(process);
  const ThreadId bystander = thread(process);
  const ThreadId stranger = thread(profile.processes.add({.pid = 2}));
  const ThreadId native = thread(process);
  for (int64_t tick = 0; tick < 10'000; tick += 500) {
    add_wait(run(caller, stack("compute", 1), tick, 300), WaitReason::Lock);
    add_wait(run(caller, stack("acquire", 2), tick + 300, 200), WaitReason::Lock);
    add_wait(run(bystander, stack("stand by"), tick, 500), WaitReason::Lock);
    add_wait(run(stranger, stack("elsewhere"), tick, 300), WaitReason::Lock);
    add(weighed(native, marker(kNativeThreadsMarker), tick, 300), StateBit::OnCpu);
  }
  const auto found = analysis.conclude(profile).native_threads;
  ASSERT_EQ(found->waits.size(), 1);
  EXPECT_EQ(found->waits[0].stack, stack("compute", 1));
  EXPECT_NEAR(found->waits[0].weight, 6000, 1);
  EXPECT_THAT(summary(), AllOf(ContainsRegex("native +app.py:1 +compute"),
                               ContainsRegex("lock +app.py:2 +acquire"),
                               HasSubstr("100.0% of that while compute (app.py:1) waited")));
}

// The index of the telling frame among `name@file`, outermost first.
int32_t place_among(std::initializer_list<std::string_view> frames) {
  Stacks stacks;
  StackId stack{};
  int32_t line = 0;
  for (const std::string_view frame : frames) {
    const size_t at = frame.find('@');
    const FunctionId function = intern_function(stacks, frame.substr(0, at), frame.substr(at + 1));
    stack = stacks.push(stack, stacks.intern(Frame{function, line++}));
  }
  return stacks[telling_frame(stacks, stack)].line;
}

TEST(Places, AScriptThatStartsAPackageIsNotTheCause) {
  constexpr std::string_view kServer = "run@/env/lib/python3.13/site-packages/server/main.py";
  constexpr std::string_view kWait = "wait@/env/lib/python3.13/threading.py";
  for (const std::string_view root :
       {"<module>@/env/bin/server", "<module>@<string>", "main@/srv/manage.py"}) {
    EXPECT_EQ(place_among({root, kServer, kWait}), 1) << root;
    EXPECT_EQ(place_among({root, kWait}), 0) << root;
    EXPECT_EQ(place_among({root, kServer, "view@/srv/app.py", kServer}), 2) << root;
  }
  EXPECT_EQ(place_among({"<module>@/srv/app.py", kServer, kWait}), 0);
  EXPECT_EQ(place_among({"<module>@/env/bin/tool", "fetch@/env/bin/tool", kServer}), 1);
  EXPECT_EQ(place_among({kWait, "futex_wait@/lib/libc.so.6", "schedule@[kernel]"}), 0);
}

}  // namespace
}  // namespace truestack
