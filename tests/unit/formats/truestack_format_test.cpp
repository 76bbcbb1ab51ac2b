#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include "base/error.h"
#include "formats/support.h"
#include "formats/truestack/schema.h"

namespace truestack {
namespace {

using testing::HasSubstr;

std::string block_of(std::string_view records) {
  std::string frame(ZSTD_compressBound(records.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), records.data(), records.size(), 1));
  return std::string{static_cast<char>(frame.size()), 0, 0, 0} + frame;
}

std::string header(char version) {
  return std::string(schema::kMagic) + std::string{version, 0, 0, 0};
}

// Uses every field, and several blocks.
Loaded full_profile() {
  Loaded full;
  Profile& profile = full.profile;
  profile.info = {{{Unit("bytes"), 1000, Mode::Cpu, "space"}, {Unit("objects"), 11}},
                  {},
                  2,
                  3,
                  true,
                  "peek",
                  "python app.py",
                  {4, 5, 0, 7, 8, 9, 10}};
  Stacks& stacks = profile.stacks;
  const StringId name = stacks.intern("größe");
  const FunctionId function =
      stacks.intern(Function{FrameKind::Jit, name, stacks.intern("a.py"), 0});
  const ThreadId thread =
      profile.threads.add({profile.processes.add({1, 2, name, name}), 3, name, true});
  const TaskId task = profile.tasks.add({name, ~0ULL});
  StackId stack{};
  for (int i = 0; i < 12'000; ++i) {
    if (i % 100 == 0)
      stack = stacks.push(stack, stacks.intern(Frame{function, i, -1, 0, 3, 4, 5, name, 6}));
    full.samples.push_back({(i * 7919LL) % 1000 - 5,
                            i,
                            2,
                            0.5,
                            thread,
                            7,
                            stack,
                            {5, 7},
                            WaitReason::Gil,
                            static_cast<MeasureId>(i % 3 / 2),
                            task,
                            task});
  }
  return full;
}

TEST(TruestackFormat, LosesNothing) {
  const Loaded original = full_profile();
  const Loaded copy = load_bytes(save_as("truestack", original));
  EXPECT_EQ(copy.samples, original.samples);
  EXPECT_EQ(copy.profile.info, original.profile.info);
  EXPECT_EQ(copy.profile.stacks[FrameId{9}], original.profile.stacks[FrameId{9}]);
  EXPECT_EQ(copy.profile.stacks[FunctionId{1}], original.profile.stacks[FunctionId{1}]);
  EXPECT_EQ(copy.profile.processes[ProcessId{1}], original.profile.processes[ProcessId{1}]);
  EXPECT_EQ(copy.profile.threads[ThreadId{1}], original.profile.threads[ThreadId{1}]);
  EXPECT_EQ(copy.profile.tasks[TaskId{1}], original.profile.tasks[TaskId{1}]);
  EXPECT_TRUE(copy.profile.warnings.empty());
}

TEST(TruestackFormat, ACutOrDamagedFileGivesItsWholeBlocks) {
  const Loaded original = full_profile();
  const std::string whole = save_as("truestack", original);
  std::string damaged = whole;
  damaged[whole.size() - 20] = static_cast<char>(damaged[whole.size() - 20] + 1);
  for (const std::string& bytes : {whole.substr(0, whole.size() - 1), damaged}) {
    const Loaded part = load_bytes(bytes);
    ASSERT_GT(part.samples.size(), 0);
    ASSERT_LT(part.samples.size(), original.samples.size());
    EXPECT_TRUE(std::equal(part.samples.begin(), part.samples.end(), original.samples.begin()));
    EXPECT_THAT(part.profile.warnings, testing::ElementsAre(HasSubstr("last whole block")));
  }
  EXPECT_THROW(load_bytes(whole.substr(0, 20)), Error);
}

TEST(TruestackFormat, SkipsRecordsAndFieldsOfLaterReleases) {
  using namespace std::string_literals;
  const std::string info = "\x0a\x00"s;
  const std::string record_99 = "\x9a\x06\x03xyz";
  const std::string sample_with_field_50 = "\x4a\x05\x18\x03\x90\x03\x01";
  const std::string end = "\x82\x01\x00"s;
  const Loaded loaded =
      load_bytes(header(1) + block_of(info + record_99 + sample_with_field_50 + end));
  ASSERT_EQ(loaded.samples.size(), 1);
  EXPECT_EQ(loaded.samples[0].count, 3);
  EXPECT_TRUE(loaded.profile.warnings.empty());
}

TEST(TruestackFormat, ALaterVersionAsksForAnUpgrade) {
  EXPECT_THAT([] { load_bytes(header(2)); },
              testing::ThrowsMessage<Error>(HasSubstr("Upgrade truestack")));
}

TEST(TruestackFormat, ASecretThatAnEarlierReleaseSavedIsNotKept) {
  Loaded old;
  Stacks& stacks = old.profile.stacks;
  old.profile.info.command = "app --password=hunter2";
  const ProcessId process =
      old.profile.processes.add({.command = stacks.intern("worker --token hunter2")});
  const ThreadId thread = old.profile.threads.add({process, 1, stacks.intern("fetch token=3")});
  const Profile read = load_bytes(save_as("truestack", old)).profile;
  EXPECT_EQ(read.info.command, "app --password=***");
  EXPECT_EQ(read.stacks[read.processes[process].command], "worker --token ***");
  EXPECT_EQ(read.stacks[read.threads[thread].name], "fetch token=3");
  EXPECT_EQ(read.stacks.string_count(), stacks.string_count());
}

}  // namespace
}  // namespace truestack
