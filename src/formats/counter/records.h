#pragma once

// Taking an image apart. Any counted process may have written anything into it.

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text_fields.h"
#include "formats/counter/image.h"
#include "formats/io/input.h"
#include "os/process/proc.h"

namespace truestack::image {

// Removes a T from the start of `bytes`. What is missing reads as zero.
template <typename T>
T take(std::string_view& bytes) {
  T value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

inline std::string_view take_text(std::string_view& bytes, size_t size) {
  const std::string_view text = bytes.substr(0, size);
  bytes.remove_prefix(text.size());
  return text;
}

// A Header with what follows it.
struct Beginning {
  explicit Beginning(std::string_view bytes)
      : header(take<Header>(bytes)), version(take_text(bytes, header.version_size)) {
    std::vector<std::string> arguments;
    for (std::string_view rest = take_text(bytes, header.command_size); !rest.empty();)
      arguments.emplace_back(take_until(rest, '\0'));
    command = join_command(arguments);
    working_folder = take_text(bytes, header.folder_size);
  }

  Header header;
  std::string version;
  std::string command;
  std::string working_folder;
};

// Calls `visit` with the kind and the bytes of each record. Throws Error.
void for_each_record(Input& input, auto visit) {
  constexpr uint32_t kMaxRecordBytes = 64 * 1024 * 1024;
  for (;;) {
    std::string_view start = input.peek(sizeof(Prefix));
    if (start.size() < sizeof(Prefix)) return;
    const auto prefix = take<Prefix>(start);
    if (prefix.size > kMaxRecordBytes || prefix.size % kAlignment != 0)
      throw Error(fmt::format("{} is damaged. Count again.", input.name()));
    visit(prefix.kind, input.take(std::max(prefix.size, kAlignment)));
  }
}

}  // namespace truestack::image
