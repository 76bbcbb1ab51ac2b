#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace truestack {

// Removes all whole characters from `bytes`, and gives them as UTF-8. Nothing if the bytes are not
// in that encoding, or if iconv doesn't know its name.
std::optional<std::string> take_as_utf8(std::string_view& bytes, const std::string& encoding);

}  // namespace truestack
