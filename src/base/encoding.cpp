#include "base/encoding.h"

#include <iconv.h>

#include <cerrno>
#include <cstdint>

namespace truestack {

std::optional<std::string> take_as_utf8(std::string_view& bytes, const std::string& encoding) {
  std::string text(4 * bytes.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  char* from = const_cast<char*>(bytes.begin());
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  const bool is_sound = iconv(converter, &from, &unread, &to, &room) != SIZE_MAX || errno == EINVAL;
  iconv(converter, nullptr, nullptr, &to, &room);  // some encodings hold a letter back for accents
  iconv_close(converter);
  if (!is_sound) return std::nullopt;
  bytes.remove_prefix(bytes.size() - unread);
  return text.substr(0, text.size() - room);
}

}  // namespace truestack
