#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "app/files/destination.h"
#include "app/files/saving.h"
#include "app/recording/record.h"
#include "app/wire.h"
#include "os/io/temporary_file.h"

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Notice refusal_of(const std::function<void()>& job) {
  try {
    job();
  } catch (const std::exception& error) {
    return notice_of(error);
  }
  return "not refused";
}

TEST(Notice, KeepsItsRemediesWhenItBecomesPartOfAnother) {
  const Notice inner("too many. {}, or {}.", leave_out("lines"), give("mode", "cpu"));
  const Notice outer = refusal_of([&] { throw Error("in {}: {} Sorry.", "a", inner); });
  EXPECT_THAT(outer.remedies(), ElementsAre(leave_out("lines"), give("mode", "cpu")));
  EXPECT_EQ(std::string(outer), "in a: too many. Leave out lines, or give mode cpu. Sorry.");
}

TEST(Notice, TextFromOutsideIsNeitherAPatternNorARemedy) {
  EXPECT_EQ(std::string(Notice("a {} b")), "a {} b");
  const Notice notice("{} and {}.", "{}\t1\tmode\tcpu\t\n", setting("output", "a\tb"));
  EXPECT_EQ(as_line(notice), "{}\\x091\\x09mode\\x09cpu\\x09\\x0a and \t0\toutput\ta\\x09b\t.\n");
}

TEST(Recording, ABadRequestIsRefusedWithItsRemedyAsData) {
  const auto remedies_for = [](SamplingOptions sampling, const SaveOptions& save) {
    sampling.command = {"never-launched"};
    return refusal_of([&] { record({sampling, save}, {}); }).remedies();
  };
  EXPECT_THAT(remedies_for({.duration = "0"}, {}), ElementsAre(leave_out("duration")));
  EXPECT_THAT(remedies_for({}, {.path = "a.what"}), ElementsAre(give("format")));
  EXPECT_THAT(remedies_for({}, {.path = "-"}), ElementsAre(setting("output")));
}

class Saving : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  // Returns the warnings.
  std::vector<std::string> convert(const std::string& name, const WriteOptions& options = {}) {
    std::ofstream(path("in.txt")) << "thread (1): Main;main (a.py:1) 3\n";
    std::vector<std::string> warnings;
    const Outcome outcome = convert_files(
        {.inputs = {path("in.txt")}, .options = options}, choose_output_format("", name),
        path(name), [&](const Notice& warning) { warnings.emplace_back(warning); });
    EXPECT_EQ(outcome.path, path(name));
    return warnings;
  }

 private:
  std::string folder_ = temporary_folder() + "/truestack-test-XXXXXX";
};

TEST_F(Saving, ALossIsToldAndNotPrinted) {
  testing::internal::CaptureStderr();
  EXPECT_THAT(convert("out.collapsed"), ElementsAre(HasSubstr("thread")));
  EXPECT_THAT(convert("out.collapsed", {.prefix = {.thread = true}}), ElementsAre());
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Saving, OnlyALosslessOutputOrANewRecordingReplacesARecording) {
  const std::string recording = path("old.truestack");
  convert("old.truestack");
  EXPECT_THAT(refusal_of([&] { check_derived_output(recording); }).remedies(),
              ElementsAre(setting("output", recording)));
  EXPECT_NO_THROW(check_derived_output(recording, true));
  const SaveOptions anew{.path = recording, .format_name = "collapsed"};
  EXPECT_NO_THROW(anew.check_against({"python"}, std::nullopt));
}

}  // namespace
}  // namespace truestack
