// The fixtures hold exactly these values, as the first release's writer saved them. Neither side
// ever changes: a field that is added gets a fixture of its own.

#include <gmock/gmock.h>

#include "base/quantity.h"
#include "formats/support.h"

namespace truestack {
namespace {

using testing::ElementsAre;

struct Saved final : Sink {
  explicit Saved(const std::string& name) {
    Input input(TRUESTACK_FIXTURES "/" + name);
    read_profile(input, profile, *this);
  }

  void add_sample(const Sample& sample) override { samples.push_back(sample); }
  void add_memory(const MemoryReading& reading) override { memory.push_back(reading); }
  void add_loss(const Loss& loss) override { losses.push_back(loss); }
  void add_heap(const HeapChange& change) override { changes.push_back(change); }

  // Strings are interned, so this finds the file's own.
  StringId text(std::string_view words) { return profile.stacks.intern(words); }

  Profile profile;
  std::vector<Sample> samples;
  std::vector<MemoryReading> memory;
  std::vector<Loss> losses;
  std::vector<HeapChange> changes;
};

// The file states each mode in turn, and renames its first thread.
TEST(SavedFiles, Version1HasItsInfoAndOwners) {
  Saved saved("version-1-fields.truestack");
  const Profile& profile = saved.profile;
  EXPECT_THAT(profile.warnings, ElementsAre());
  EXPECT_EQ(profile.info, (Info{.measures = {{.period_ns = 1'000'001, .mode = Mode::GilWait},
                                             {.period_ns = 1'000'001, .mode = Mode::Tasks}},
                                .start_unix_ns = 1'700'000'000'000'000'002,
                                .duration_ns = 9'000'000'003,
                                .has_times = true,
                                .engine = "bpf",
                                .command = "python größe.py",
                                .quality = {.ticks = 4,
                                            .observations = 5,
                                            .lost = 6,
                                            .unsure = 7,
                                            .truncated = 0,
                                            .stops = 8,
                                            .stopped_ns = 9}}));
  EXPECT_EQ(profile.processes[ProcessId{1}], (Process{.pid = 10,
                                                      .parent_pid = 11,
                                                      .command = saved.text("python app.py"),
                                                      .python_version = saved.text("3.14.2t")}));
  EXPECT_EQ(profile.threads[ThreadId{1}],
            (Thread{.process = ProcessId{1}, .tid = 12, .name = saved.text("renamed")}));
  EXPECT_EQ(profile.threads[ThreadId{2}],
            (Thread{.process = ProcessId{1}, .tid = UINT64_MAX, .is_main = true}));
  EXPECT_EQ(profile.tasks[TaskId{1}], (Task{.name = saved.text("handle"), .address = 13}));
  EXPECT_EQ(profile.tasks[TaskId{2}], (Task{.name = saved.text("main")}));
}

TEST(SavedFiles, Version1HasItsCode) {
  Saved saved("version-1-fields.truestack");
  const Stacks& stacks = saved.profile.stacks;
  uint32_t row = 0;
  for (const FrameKind kind : {FrameKind::Python, FrameKind::Native, FrameKind::Kernel,
                               FrameKind::Jit, FrameKind::Marker}) {
    ++row;
    EXPECT_EQ(stacks[FunctionId{row}], (Function{.kind = kind,
                                                 .name = saved.text(name_of(kind)),
                                                 .file = saved.text("/srv/file"),
                                                 .line = row == 1 ? 14 : kUnknown}));
    EXPECT_EQ(stacks[StackId{row}], (Stack{.caller = StackId{row - 1}, .frame = FrameId{row}}));
  }
  EXPECT_EQ(stacks[FrameId{1}], (Frame{.function = FunctionId{1},
                                       .line = 15,
                                       .end_line = 16,
                                       .column = 0,
                                       .end_column = 17,
                                       .instruction = 18,
                                       .opcode = 19}));
  EXPECT_EQ(stacks[FrameId{2}], (Frame{.function = FunctionId{2},
                                       .source_file = saved.text("work.c"),
                                       .address = 0xFFFF'FFFF'8100'0020}));
}

TEST(SavedFiles, Version1HasItsEvents) {
  const Saved saved("version-1-fields.truestack");
  std::vector<Sample> expected{{.time_ns = 2100,
                                .duration_ns = 22,
                                .count = 23,
                                .weight = 24.5,
                                .thread = ThreadId{1},
                                .interpreter = 25,
                                .stack = StackId{5},
                                .task = TaskId{1},
                                .parent_task = TaskId{2},
                                .callback = 26}};
  for (const WaitReason wait :
       {WaitReason::Other, WaitReason::Cpu, WaitReason::Gil, WaitReason::Lock, WaitReason::Sleep,
        WaitReason::Poll, WaitReason::Io, WaitReason::Disk, WaitReason::Child, WaitReason::Stopped})
    expected.push_back({.time_ns = std::ssize(expected), .thread = ThreadId{2}, .wait = wait});
  for (const StateBit bit : {StateBit::OnCpu, StateBit::HoldsGil, StateBit::WaitsForGil,
                             StateBit::InGc, StateBit::HandlesException}) {
    for (const bool value : {true, false}) {
      expected.push_back({.time_ns = std::ssize(expected), .thread = ThreadId{2}});
      expected.back().state.set(bit, value);
    }
  }
  for (const MeasureId measure : {MeasureId{1}, MeasureId::First})
    expected.push_back(
        {.time_ns = std::ssize(expected), .thread = ThreadId{2}, .measure = measure});
  EXPECT_EQ(saved.samples, expected);
  EXPECT_THAT(saved.memory, ElementsAre(MemoryReading{
                                .time_ns = 27, .process = ProcessId{1}, .resident_bytes = 28}));
  EXPECT_THAT(saved.losses, ElementsAre(Loss{.time_ns = 29, .thread = ThreadId{1}, .count = 30}));
}

TEST(SavedFiles, Version1HasItsHeap) {
  const Saved saved("version-1-heap.truestack");
  const Info& info = saved.profile.info;
  EXPECT_THAT(saved.profile.warnings, ElementsAre());
  EXPECT_EQ(info.heap, (HeapInfo{.has_blocks = true, .gap_bytes = 40, .lost_bytes = 41}));
  EXPECT_EQ(info.opens_in, Mode::Held);
  using enum HeapEvent;
  const ThreadId first{1};
  const ThreadId second{2};
  EXPECT_THAT(
      saved.changes,
      ElementsAre(
          HeapChange{0, -42 * kMillisecond, 43, 0, first, StackId{2}, Found},
          HeapChange{44 * kMillisecond, 44 * kMillisecond, 45'000'000'000, 46, second, StackId{3},
                     Allocated},
          HeapChange{47 * kMillisecond, 47 * kMillisecond, 48, 1, first, StackId{3}, Passing},
          HeapChange{49 * kMillisecond, 49 * kMillisecond, 4096, 0, first, StackId{3}, Touched},
          HeapChange{50 * kMillisecond, -42 * kMillisecond, 43, 0, first, StackId{2}, Freed},
          HeapChange{51 * kMillisecond, 44 * kMillisecond, 45'000'000'000, 46, second, StackId{3},
                     Left}));
}

TEST(SavedFiles, Version1HasItsMomentOfMemory) {
  const Saved saved("version-1-held.truestack");
  EXPECT_EQ(saved.profile.info.heap, std::nullopt);
  EXPECT_EQ(saved.profile.info.measure(), (Measure{.unit = Unit("bytes"),
                                                   .mode = Mode::Held,
                                                   .gap_bytes = 40,
                                                   .moment_ns = 51 * kMillisecond}));
  EXPECT_THAT(saved.samples, ElementsAre(Sample{.time_ns = 51 * kMillisecond,
                                                .count = 46,
                                                .weight = 45e9,
                                                .thread = ThreadId{2},
                                                .stack = StackId{3}}));
}

TEST(SavedFiles, Version1HasItsCallGraph) {
  const Saved saved("version-1-graph.truestack");
  EXPECT_THAT(saved.profile.warnings, ElementsAre());
  EXPECT_EQ(saved.profile.info, Info{{{Unit("opcodes")}}});
  const CallGraph expected{.total = 31.5,
                           .nodes = {{.function = FunctionId{1},
                                      .self = 32.5,
                                      .total = 33.5,
                                      .calls = 34,
                                      .outermost_calls = 0},
                                     {.function = FunctionId{2}}},
                           .edges = {{.call_site = FrameId{1},
                                      .callee = FunctionId{2},
                                      .total = 35.5,
                                      .self = 36.5,
                                      .calls = 37,
                                      .outermost_calls = 38},
                                     {.call_site = FrameId{2}, .callee = FunctionId{1}}},
                           .lines = {{.frame = FrameId{2}, .self = 39.5}}};
  EXPECT_EQ(saved.profile.call_graph, expected);
}

}  // namespace
}  // namespace truestack
