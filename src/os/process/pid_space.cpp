#include "os/process/pid_space.h"

#include <sys/stat.h>

#include <string>

#include "base/hash.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

// In clock ticks since the boot, as text.
std::string start_time_of(pid_t pid) {
  constexpr int kFieldsAfterName = 20;
  const std::string fields = read_proc(pid, "stat");
  size_t at = fields.rfind(')');
  for (int i = 0; i < kFieldsAfterName && at != std::string::npos; ++i)
    at = fields.find(' ', at + 1);
  return at == std::string::npos ? "" : fields.substr(at, fields.find(' ', at + 1) - at);
}

uint64_t find_pid_space() {
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id");
  struct stat space{};
  if (boot.empty() || stat("/proc/self/ns/pid", &space) != 0) return 0;
  // The next container gets the same namespace number, but its first process starts later.
  uint64_t hash = space.st_ino;
  for (const char c : boot + start_time_of(1)) hash = hash_values(hash, static_cast<uint8_t>(c));
  return hash;
}

}  // namespace

uint64_t own_pid_space() {
  static const uint64_t space = find_pid_space();
  return space;
}

}  // namespace truestack
