#pragma once

// Takes lines of text apart. Blanks are spaces and tabs. Each `take_` function removes what it
// returns from the start of `text`.

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace truestack {

void skip_blanks(std::string_view& text);

// Without blanks at either end.
std::string_view trim(std::string_view text);

// Also removes the separator, if there is one.
std::string_view take_until(std::string_view& text, char separator);

// Also removes the blanks before it.
std::string_view take_word(std::string_view& text);

// Also removes the blanks before it. Zero if there is none.
uint64_t take_number(std::string_view& text, int base = 10);

// Also removes the blanks after it, which must be there.
std::optional<uint64_t> take_hex_field(std::string_view& text);

// Without trailing blanks. Nothing if it has no end, and so may be half written.
std::optional<std::string_view> take_whole_line(std::string_view& text);

// The parts that are not empty.
std::vector<std::string_view> split_fields(std::string_view text, char separator);

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// All of `text` as an integer, or nothing.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(std::to_address(text.begin()), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace truestack
