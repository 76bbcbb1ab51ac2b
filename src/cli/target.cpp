#include "cli/target.h"

#include <fmt/core.h>

#include <charconv>

#include "base/error.h"
#include "os/process/access.h"

namespace truestack {

pid_t parse_pid(std::string_view text) {
  pid_t pid = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), pid);
  if (error != std::errc{} || rest != text.end() || pid <= 0) {
    throw Error(fmt::format("'{}' is not a process id. Find one with: pgrep -a python", text));
  }
  return process_of(pid);
}

}  // namespace truestack
