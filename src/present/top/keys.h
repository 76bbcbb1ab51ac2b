#pragma once

#include <optional>
#include <string>

namespace truestack {

// A character, or one of these, which lie beyond Unicode.
using Key = char32_t;
constexpr Key kKeyUp = 0x110000;
constexpr Key kKeyDown = kKeyUp + 1;
constexpr Key kKeyRight = kKeyUp + 2;
constexpr Key kKeyLeft = kKeyUp + 3;
constexpr Key kKeyHome = kKeyUp + 4;
constexpr Key kKeyEnd = kKeyUp + 5;
constexpr Key kKeyPageUp = kKeyUp + 6;
constexpr Key kKeyPageDown = kKeyUp + 7;
constexpr Key kKeyUnknown = kKeyUp + 8;
constexpr Key kKeyEscape = 0x1B;
constexpr Key kKeyEnter = '\n';
constexpr Key kKeyBackspace = 0x7F;

// Removes the first key from what a terminal has sent. The start of a longer key is left, unless
// `is_all` says that no more is coming: that is how Escape differs from an arrow.
std::optional<Key> take_key(std::string& bytes, bool is_all);

}  // namespace truestack
