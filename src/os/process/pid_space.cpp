#include "os/process/pid_space.h"

#include <sys/stat.h>

#include <string>

#include "base/hash.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

uint64_t find_pid_space() {
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id");
  struct stat space{};
  if (boot.empty() || stat("/proc/self/ns/pid", &space) != 0) return 0;
  // The next container gets the same namespace number, but its first process starts later.
  constexpr int kStartField = 22;
  const std::string first = read_proc(1, "stat");
  const std::string start =
      first.empty() ? "" : " " + std::to_string(stat_field(first, kStartField));
  uint64_t hash = space.st_ino;
  for (const char c : boot + start) hash = hash_values(hash, static_cast<uint8_t>(c));
  return hash;
}

}  // namespace

uint64_t own_pid_space() {
  static const uint64_t space = find_pid_space();
  return space;
}

}  // namespace truestack
