#pragma once

#include <fmt/core.h>
#include <sys/types.h>

#include "base/quantity.h"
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

// Those that one sentence is about.
struct SomeProcesses {
  void add(const std::string& label) {
    if (count++ == 0) first = label;
  }

  // "process 1234 (python3 app.py) and 2 others"
  std::string named() const {
    return count == 1 ? "process " + first
                      : fmt::format("process {} and {}", first,
                                    format_count(count - 1, "other", "others"));
  }

  size_t count = 0;
  std::string first;
};

}  // namespace truestack
