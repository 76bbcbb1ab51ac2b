#include "base/text.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/quantity.h"
#include "present/text/terminal.h"

namespace truestack {
namespace {

TEST(Text, EveryScalarValueSurvivesEncoding) {
  for (char32_t c = 0; c <= 0x10FFFF; c += c < 0x3000 ? 1 : 61) {
    std::string text;
    append_utf8(text, c);
    std::string_view rest = text;
    ASSERT_EQ(take_code_point(rest), c >= 0xD800 && c <= 0xDFFF ? kReplacementCharacter : c);
    ASSERT_TRUE(rest.empty());
  }
}

TEST(Text, ValuesBeyondUnicodeAreReplaced) {
  std::string text;
  for (const char32_t c : {0x110000U, 0x80000000U, 0xFFFFFFFFU}) append_utf8(text, c);
  EXPECT_EQ(text, "���");
}

TEST(Text, MalformedBytesAreReplaced) {
  EXPECT_EQ(valid_utf8("a\xC0\x80z"), "a��z");
  EXPECT_EQ(valid_utf8("\xE2\x82"), "��");
  EXPECT_EQ(valid_utf8("\xED\xA0\x80|\xF4\x90\x80\x80"), "���|����");
  EXPECT_EQ(valid_utf8("größe 関数 🐍"), "größe 関数 🐍");
}

TEST(Text, ControlCharactersAreSpelledOut) {
  EXPECT_EQ(printable("a\x1b[2J\n\xC2\x9B"), R"(a\x1b[2J\x0a\x9b)");
  EXPECT_EQ(printable("\xE2\x80\xA8"), R"(\u2028)");
}

TEST(Text, IsCutByDisplayWidth) {
  EXPECT_EQ(display_width("a関数"), 5);
  EXPECT_EQ(display_width("e\u0301🐍…"), 4);
  EXPECT_EQ(cut_end("関数関数", 6), "関数…");
  EXPECT_EQ(cut_start("lib/app.py", 7), "…app.py");
  EXPECT_EQ(cut_start("app.py", 6), "app.py");
}

TEST(Quantity, DurationsAndRatesAreParsed) {
  EXPECT_EQ(parse_duration("4"), 4 * kSecond);
  EXPECT_EQ(parse_duration("500ms"), 500 * kMillisecond);
  EXPECT_EQ(parse_duration("1.5m"), 90 * kSecond);
  EXPECT_EQ(parse_rate_as_period("1000"), kMillisecond);
  EXPECT_EQ(parse_rate_as_period("10kHz"), 100 * kMicrosecond);
  for (const char* bad : {"", "-1", "nan", "inf", "1e99", "4 parsecs"}) {
    EXPECT_THROW(parse_duration(bad), Error) << bad;
    EXPECT_THROW(parse_rate_as_period(bad), Error) << bad;
  }
}

TEST(Quantity, IsShownWithThreeDigits) {
  EXPECT_EQ(format_duration(1'254'000'000), "1.25 s");
  EXPECT_EQ(format_duration(999'900), "1 ms");
  EXPECT_EQ(format_duration(7200e9), "7200 s");
  EXPECT_EQ(format_rate(998), "998 Hz");
  EXPECT_EQ(format_count(1'234'567), "1,234,567");
}

}  // namespace
}  // namespace truestack
