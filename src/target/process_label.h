#pragma once

#include <fmt/core.h>
#include <sys/types.h>

#include "base/text.h"

namespace truestack {

// "1234 (python3 app.py)", for a sentence. The script is at the end, after the interpreter's long
// path.
inline std::string label_of_process(pid_t pid, std::string_view command) {
  constexpr size_t kLongest = 80;
  const size_t folder_end = command.substr(0, command.find(' ')).rfind('/');
  if (folder_end != std::string_view::npos) command.remove_prefix(folder_end + 1);
  return fmt::format("{} ({}{})", pid, valid_utf8(command.substr(0, kLongest)),
                     command.size() > kLongest ? "..." : "");
}

}  // namespace truestack
