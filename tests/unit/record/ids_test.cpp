#include <gmock/gmock.h>

#include "record/ids/interner.h"

namespace truestack {
namespace {

using testing::ElementsAre;

// Spells each sample as it comes, as a sink must.
struct Interning : testing::Test, Sink {
  void add_sample(const Sample& sample) override {
    const Stacks& stacks = profile.stacks;
    const Thread& row = profile.threads[sample.thread];
    std::string text = stacks[profile.processes[row.process].command] + " " + stacks[row.name];
    std::vector<FrameId> frames;
    stacks.unfold(sample.stack, frames);
    for (const FrameId frame : frames) text += " " + stacks[stacks[stacks[frame].function].name];
    if (sample.task != TaskId::None) text += " in " + stacks[profile.tasks[sample.task].name];
    spelled.push_back(text);
  }

  // With rows that no one holds.
  void grow_until_renewed() {
    for (bool is_renewed = false; !is_renewed;) {
      interner.push({}, "junk " + std::to_string(++junk));
      interner.renew_if_grown([&](const ProfileCopier&) { is_renewed = true; });
    }
  }

  Profile profile;
  Interner interner{profile, *this, {}};
  std::vector<std::string> spelled;
  int junk = 0;
};

TEST_F(Interning, WhatIsHeldKeepsItsMeaningAndTheRestIsDropped) {
  interner.add_thread(interner.add_process(1, {0, "gone"}, "3.13.0"), 1);
  interner.add_task("ended");
  interner.push({}, "forgotten");
  const auto thread = interner.add_thread(interner.add_process(2, {1, "server"}, "3.13.0"), 3);
  interner.name_thread(thread, "worker");
  const Observation standing{.stack = interner.push(interner.push({}, "outer"), "inner")};
  const TaskPlace place{.task = interner.add_task("fetch")};

  for (int round = 0; round < 2; ++round) {
    grow_until_renewed();
    EXPECT_EQ(profile.stacks.stack_count(), 3);
    EXPECT_EQ(profile.threads.size(), 2);
    EXPECT_EQ(profile.processes.size(), 2);
    EXPECT_EQ(interner.push(interner.push({}, "outer"), "inner"), standing.stack);
    interner.write({}, thread, standing);
    interner.write({}, thread, standing.stack, place);
    EXPECT_THAT(std::exchange(spelled, {}),
                ElementsAre("server worker outer inner", "server worker outer inner in fetch"));
  }
}

TEST_F(Interning, CodeThatNoOneToldOfARenewalKeepsItsName) {
  Code code(Layout(), "work", "app.py", 1, "", "");
  const std::array frames{TaskFrame{&code}};
  const auto thread = interner.add_thread(interner.add_process(1, {0, "app"}, "3.13.0"), 1);
  interner.name_thread(thread, "main");
  interner.push({}, frames);
  grow_until_renewed();
  interner.push({}, "takes its old number");
  interner.write({}, thread, {.stack = interner.push({}, frames)});
  EXPECT_THAT(spelled, ElementsAre("app main work"));
}

TEST(Holdings, KeepARowUntilItsLastCopyGoes) {
  Holdings<TaskId> holdings;
  std::vector<TaskId> kept;
  auto keep = [&](TaskId id) { return kept.push_back(id), TaskId{index_of(id) + 1}; };
  Held<TaskId> copy;
  {
    const Held<TaskId> first = holdings.hold(TaskId{4});
    const Held<TaskId> second = holdings.hold(TaskId{5});
    EXPECT_NE(first, second);
    copy = first;
  }
  holdings.renew(keep);
  EXPECT_THAT(kept, ElementsAre(TaskId{4}));
  EXPECT_EQ(holdings[copy], TaskId{5});
  EXPECT_EQ(holdings.hold(TaskId{5}), copy);
  EXPECT_NE(holdings.hold(TaskId{4}), copy);

  copy = holdings.hold(TaskId::None);
  EXPECT_FALSE(copy);
  holdings.renew(keep);
  EXPECT_EQ(kept.size(), 1);
}

}  // namespace
}  // namespace truestack
