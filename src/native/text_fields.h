#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace truestack {

// For tables of symbols that are lines of text.

// Removes the first line from `text`. Nothing if it has no end, and so may be half written.
inline std::optional<std::string_view> take_whole_line(std::string_view& text) {
  const size_t end = text.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end + 1);
  return line.substr(0, line.find_last_not_of(" \t\r") + 1);
}

// Removes a hexadecimal number from `line`, with the blanks that must follow it.
inline std::optional<uint64_t> take_hex_field(std::string_view& line) {
  if (line.starts_with("0x") || line.starts_with("0X")) line.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), value, 16);
  line = {end, line.end()};
  const size_t blanks = std::min(line.find_first_not_of(" \t"), line.size());
  line.remove_prefix(blanks);
  return error == std::errc() && blanks > 0 ? std::optional(value) : std::nullopt;
}

}  // namespace truestack
