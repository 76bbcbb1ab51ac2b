#include "present/top/keys.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/text.h"

namespace truestack {
namespace {

// What follows ESC [ or ESC O.
Key key_of_sequence(std::string_view sequence) {
  const char last = sequence.back();
  if (last >= 'A' && last <= 'D') return kKeyUp + static_cast<Key>(last - 'A');
  if (last == 'H' || sequence == "1~" || sequence == "7~") return kKeyHome;
  if (last == 'F' || sequence == "4~" || sequence == "8~") return kKeyEnd;
  if (sequence == "5~") return kKeyPageUp;
  return sequence == "6~" ? kKeyPageDown : kKeyUnknown;
}

}  // namespace

std::optional<Key> take_key(std::string& bytes, bool is_all) {
  if (bytes.starts_with("\x1b[") || bytes.starts_with("\x1bO")) {
    const auto last = std::find_if(bytes.begin() + 2, bytes.end(), [](char c) { return c >= '@'; });
    if (last == bytes.end()) {
      if (is_all) bytes.clear();
      return std::nullopt;
    }
    const Key key = key_of_sequence({bytes.begin() + 2, last + 1});
    bytes.erase(bytes.begin(), last + 1);
    return key;
  }
  if (bytes.empty()) return std::nullopt;
  const auto length = static_cast<size_t>(std::countl_one(static_cast<uint8_t>(bytes.front())));
  if (!is_all && (bytes == "\x1b" || length > bytes.size())) return std::nullopt;
  std::string_view rest = bytes;
  const Key key = take_code_point(rest);
  bytes.erase(0, bytes.size() - rest.size());
  if (key == '\r') return kKeyEnter;
  return key == '\b' ? kKeyBackspace : key;
}

}  // namespace truestack
