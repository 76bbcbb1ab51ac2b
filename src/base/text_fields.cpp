#include "base/text_fields.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr std::string_view kBlanks = " \t";

}  // namespace

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::string_view trim(std::string_view text) {
  skip_blanks(text);
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

std::string_view take_word(std::string_view& text) {
  skip_blanks(text);
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

uint64_t take_number(std::string_view& text, int base) {
  skip_blanks(text);
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  uint64_t number = 0;
  text = {std::from_chars(text.begin(), text.end(), number, base).ptr, text.end()};
  return number;
}

std::optional<uint64_t> take_hex_field(std::string_view& text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  text = {end, text.end()};
  skip_blanks(text);
  return error == std::errc() && text.begin() != end ? std::optional(value) : std::nullopt;
}

std::optional<std::string_view> take_whole_line(std::string_view& text) {
  if (text.find('\n') == std::string_view::npos) return std::nullopt;
  const std::string_view line = take_until(text, '\n');
  return line.substr(0, line.find_last_not_of(" \t\r") + 1);
}

std::vector<std::string_view> split_fields(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    if (const std::string_view part = take_until(text, separator); !part.empty())
      parts.push_back(part);
  }
  return parts;
}

}  // namespace truestack
