#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace truestack {

constexpr char32_t kReplacementCharacter = 0xFFFD;

// Surrogates and values beyond Unicode become U+FFFD.
void append_utf8(std::string& text, char32_t code_point);

// Removes the first character from non-empty `text`. A malformed byte reads as U+FFFD.
char32_t take_code_point(std::string_view& text);

// `text` with each malformed byte replaced by U+FFFD.
std::string valid_utf8(std::string_view text);

// Of ASCII letters only.
std::string lower_case(std::string_view text);

// Control characters, line separators and direction overrides.
bool steers_terminal(char32_t c);

// `text` as one line, with the characters that steer a terminal spelled out, as in `\x1b`.
std::string printable(std::string_view text);

}  // namespace truestack
