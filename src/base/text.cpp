#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstdint>

namespace truestack {
namespace {

bool is_scalar_value(char32_t c) { return c < 0xD800 || (c > 0xDFFF && c <= 0x10FFFF); }

}  // namespace

void append_utf8(std::string& text, char32_t code_point) {
  const uint32_t c = is_scalar_value(code_point) ? code_point : kReplacementCharacter;
  if (c < 0x80) {
    text += static_cast<char>(c);
    return;
  }
  const unsigned trailing = 1U + (c >= 0x800 ? 1U : 0U) + (c >= 0x10000 ? 1U : 0U);
  text += static_cast<char>((0xFF80U >> trailing) | (c >> (6 * trailing)));
  for (unsigned i = trailing; i-- > 0;) text += static_cast<char>(0x80U | ((c >> (6 * i)) & 0x3FU));
}

char32_t take_code_point(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const auto trailing = static_cast<size_t>(std::countl_one(lead)) - 1;
  if (trailing < 1 || trailing > 3 || trailing > text.size()) return kReplacementCharacter;
  uint32_t c = lead & (0x3FU >> trailing);
  for (size_t i = 0; i < trailing; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if ((byte & 0xC0U) != 0x80) return kReplacementCharacter;
    c = (c << 6U) | (byte & 0x3FU);
  }
  constexpr std::array<uint32_t, 4> kSmallest{0, 0x80, 0x800, 0x10000};
  if (c < kSmallest.at(trailing) || !is_scalar_value(c)) return kReplacementCharacter;
  text.remove_prefix(trailing);
  return c;
}

std::string valid_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return static_cast<uint8_t>(c) < 0x80; })) {
    return std::string(text);
  }
  std::string result;
  while (!text.empty()) append_utf8(result, take_code_point(text));
  return result;
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lowered;
}

bool steers_terminal(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char32_t c = take_code_point(text);
    if (!steers_terminal(c)) {
      append_utf8(result, c);
    } else if (c < 0x100) {
      result += fmt::format("\\x{:02x}", static_cast<uint32_t>(c));
    } else {
      result += fmt::format("\\u{:04x}", static_cast<uint32_t>(c));
    }
  }
  return result;
}

}  // namespace truestack
