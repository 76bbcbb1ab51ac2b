#include "base/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>

namespace truestack {

void append_utf8(std::string& text, char32_t code_point) {
  auto c = static_cast<utf8proc_int32_t>(code_point);
  if (code_point < 0x80) {
    text += static_cast<char>(c);
    return;
  }
  if (c < 0 || !utf8proc_codepoint_valid(c)) c = kReplacementCharacter;
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = static_cast<size_t>(utf8proc_encode_char(c, bytes.data()));
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

char32_t take_code_point(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  utf8proc_int32_t c = *bytes;
  const utf8proc_ssize_t size = c < 0x80 ? 1 : utf8proc_iterate(bytes, std::ssize(text), &c);
  text.remove_prefix(size > 0 ? static_cast<size_t>(size) : 1);
  return size > 0 ? static_cast<char32_t>(c) : kReplacementCharacter;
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
