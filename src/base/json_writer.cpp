#include "base/json_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace truestack {
namespace {

class Digits {
 public:
  template <typename Number>
  std::string_view of(Number number) {
    return {buffer_.data(), std::to_chars(buffer_.begin(), buffer_.end(), number).ptr};
  }

 private:
  std::array<char, 32> buffer_{};
};

bool is_plain(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<'; }

void append_escaped(std::string& text, char32_t c) {
  constexpr std::string_view kHex = "0123456789abcdef";
  if (c == '"' || c == '\\') {
    text += {'\\', static_cast<char>(c)};
  } else if (c == '\n') {
    text += "\\n";
  } else {
    text += "\\u";
    for (const unsigned shift : {12U, 8U, 4U, 0U}) text += kHex[(c >> shift) & 0xFU];
  }
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_ += ':';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view string) {
  literal("\"");
  while (true) {
    const auto plain =
        static_cast<size_t>(std::ranges::find_if_not(string, is_plain) - string.begin());
    text_ += string.substr(0, plain);
    string.remove_prefix(plain);
    if (string.empty()) break;
    const char32_t c = take_code_point(string);
    // ASCII that gets here is not plain.
    c < 0x80 || steers_terminal(c) ? append_escaped(text_, c) : append_utf8(text_, c);
  }
  text_ += '"';
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  constexpr double kLargestWhole = 9e18;
  if (!std::isfinite(number)) return null();
  if (std::abs(number) < kLargestWhole && number == std::trunc(number))
    return signed_number(static_cast<int64_t>(number));
  return literal(Digits().of(number));
}

JsonWriter& JsonWriter::open(char bracket) {
  if (after_value_) text_ += ',';
  text_ += bracket;
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  text_ += bracket;
  after_value_ = true;
  return *this;
}

JsonWriter& JsonWriter::literal(std::string_view token) {
  if (after_value_) text_ += ',';
  text_ += token;
  after_value_ = true;
  return *this;
}

JsonWriter& JsonWriter::signed_number(int64_t number) { return literal(Digits().of(number)); }
JsonWriter& JsonWriter::unsigned_number(uint64_t number) { return literal(Digits().of(number)); }

}  // namespace truestack
