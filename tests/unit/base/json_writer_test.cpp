#include "base/json_writer.h"

#include <gtest/gtest.h>

#include <cmath>

namespace truestack {
namespace {

template <typename T>
std::string json_of(const T& value) {
  std::string text;
  JsonWriter(text).value(value);
  return text;
}

TEST(JsonWriter, SeparatesNestedValues) {
  std::string text;
  JsonWriter json(text);
  json.begin_object().field("a", 1).key("b").begin_array().begin_object().end_object();
  json.value(true).null().begin_array().end_array().end_array().field("c", "d").end_object();
  EXPECT_EQ(text, R"({"a":1,"b":[{},true,null,[]],"c":"d"})");
}

TEST(JsonWriter, TextCannotEndAStringAScriptOrALine) {
  EXPECT_EQ(json_of("\"\\</script>\n\x1b\x7f"), R"("\"\\\u003c/script>\n\u001b\u007f")");
  EXPECT_EQ(json_of("\xe2\x80\xa8\xc2\x9b"), R"("\u2028\u009b")");
  EXPECT_EQ(json_of(std::string(1, '\0')), R"("\u0000")");
  EXPECT_EQ(json_of("größe \xff"), "\"größe \xef\xbf\xbd\"");
}

TEST(JsonWriter, NumbersAreExactOrNull) {
  EXPECT_EQ(json_of(1e6), "1000000");
  EXPECT_EQ(json_of(0.1), "0.1");
  EXPECT_EQ(json_of(-1e300), "-1e+300");
  EXPECT_EQ(json_of(UINT64_MAX), "18446744073709551615");
  EXPECT_EQ(json_of(INT64_MIN), "-9223372036854775808");
  EXPECT_EQ(json_of(std::nan("")), "null");
  EXPECT_EQ(json_of(HUGE_VAL), "null");
  EXPECT_EQ(json_of(std::optional<int>()), "null");
  EXPECT_EQ(json_of(std::optional(3)), "3");
}

}  // namespace
}  // namespace truestack
