#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "source/excerpt.h"
#include "source/keeper.h"
#include "source/source_files.h"

namespace truestack {
namespace {

using testing::ElementsAre;

constexpr std::string_view kProgram = R"py(import os
SETTING = 1

@cache(size=3,
       typed=True)
async def fetch(url,
        retries=2):
    text = """
def not_a_function():
"""
# a comment further left
    return (text +
"(")

class Job:
    LIMIT = 5
    def run(self): return 1
fetch("x")
)py";

class Excerpt : public testing::Test {
 protected:
  Frame frame(std::string_view name, int32_t first, int32_t line) {
    const Function function{FrameKind::Python, stacks_.intern(name), stacks_.intern("/app.py"),
                            first};
    return {stacks_.intern(function), line};
  }
  Fit fit(std::string_view name, int32_t first, int32_t line) {
    return fit_of(*text_, stacks_, frame(name, first, line));
  }
  std::vector<int32_t> lines_for(std::string_view name, int32_t first, int32_t line) {
    std::vector<SourceLine> lines;
    Excerpts(stacks_, lines).add(text_, frame(name, first, line));
    std::vector<int32_t> numbers(lines.size());
    std::ranges::transform(lines, numbers.begin(), &SourceLine::line);
    return numbers;
  }

 private:
  Stacks stacks_;
  std::shared_ptr<const SourceText> text_ = SourceText::decode(kProgram, true);
};

TEST_F(Excerpt, AFunctionIsTakenWholeAndOtherCodeByTheLine) {
  EXPECT_THAT(lines_for("fetch", 4, 12), ElementsAre(4, 5, 6, 7, 8, 9, 10, 11, 12, 13));
  EXPECT_THAT(lines_for("Job.run", 17, 17), ElementsAre(17));
  EXPECT_THAT(lines_for("Job", 15, 17), ElementsAre(17));
  EXPECT_THAT(lines_for("<module>", 1, 18), ElementsAre(18));
}

TEST_F(Excerpt, ATextFitsOnlyIfItHasTheFunctionAtItsPlace) {
  EXPECT_EQ(fit("fetch", 4, 12), Fit::Confirmed);
  EXPECT_EQ(fit("fetch", kUnknown, 8), Fit::Confirmed);
  EXPECT_EQ(fit("Job.run /app.py:17", kUnknown, 17), Fit::Confirmed);
  EXPECT_EQ(fit("fetch", 3, 12), Fit::Contradicted);
  EXPECT_EQ(fit("fetch", kUnknown, 16), Fit::Contradicted);
  EXPECT_EQ(fit("not_a_function", 9, 9), Fit::Contradicted);
  EXPECT_EQ(fit("<module>", 1, 18), Fit::Possible);
  EXPECT_EQ(fit("<module>", 1, 7), Fit::Possible);
  for (const int32_t line : {3, 12, 19}) EXPECT_EQ(fit("<module>", 1, line), Fit::Contradicted);
}

TEST(Outline, FollowsTheFieldsOfFormattedStrings) {
  for (const std::string line :
       {R"py(print(f"{"#" * 10}"))py", R"py(print(f"{d["("]!r:#>{width}} {{"))py",
        R"py(print(rf'\{x:"^9}', "{" if"{"else t"{a[1:]}"))py", "print(f'{x\n  + 1}')"}) {
    const SourceText text("def f():\n  " + line + "\nSETTING = 1\ndef g(): pass\n", true);
    ASSERT_EQ(text.definitions().size(), 2) << line;
    EXPECT_EQ(text.definitions()[0].last, text.line_count() - 2) << line;
  }
}

TEST(SourceText, IsReadInTheEncodingThatItDeclares) {
  const auto last_line = [](std::string_view bytes) {
    const auto text = SourceText::decode(bytes, true);
    return text ? std::string(*text->line(text->line_count())) : "none";
  };
  EXPECT_EQ(last_line("# -*- coding: Latin_1-unix -*-\r\xe9"), "é");
  EXPECT_EQ(last_line("#!/bin/python\r\n# vim: set fileencoding=cp1251 :\r\n\xe6"), "ж");
  EXPECT_EQ(last_line("# coding=euc_jp\n\xa4\xa2"), "あ");
  EXPECT_EQ(last_line("x = 1\n# coding: latin-1\né"), "é");
  EXPECT_EQ(last_line("\xef\xbb\xbfé"), "é");
  EXPECT_EQ(last_line("# coding: no-such\nx"), "none");
}

TEST(SourceFiles, ALineThatRanInTwoVersionsIsNotShown) {
  Profile profile{.info = {.has_source = true}};
  const StringId file = profile.stacks.intern("/app.py");
  profile.source = {{file, 1, "same"}, {file, 2, "old"}, {file, 1, "same"}, {file, 2, "new"}};
  SourceFiles sources(profile, {});
  EXPECT_EQ(sources.find(file)->line(1), "same");
  EXPECT_EQ(sources.find(file)->line(2), std::nullopt);
}

TEST(SourceKeeper, NamesWithoutSourceDoNotCrowdOutLaterOnes) {
  SourceKeeper keeper({});
  keeper.admit(getpid(), 1, [](const std::string& name) {
    return name == "<cell>" ? std::optional<std::string>("work()\n") : std::nullopt;
  });
  for (int i = 0; i < 50'000; ++i) {
    keeper.read(getpid(), "<generated " + std::to_string(i) + ">");
    if (i % 1000 == 0) keeper.wait();
  }
  const auto reading = keeper.read(getpid(), "<cell>");
  keeper.wait();
  ASSERT_TRUE(reading && reading->is_done);
  ASSERT_EQ(reading->found.size(), 1);
  EXPECT_EQ(reading->found[0].text->line(1), "work()");
}

}  // namespace
}  // namespace truestack
