#include "engines/idle_watch.h"

#include <unistd.h>

#include "base/quantity.h"
#include "os/process/proc.h"
#include "os/self/kernel.h"

namespace truestack {

int64_t idle_time_ns(std::string_view stat, const cpu_set_t& cpus) {
  constexpr int kFieldsBeforeIdle = 3;
  uint64_t ticks = 0;
  take_until(stat, '\n');  // the sum over all
  while (stat.starts_with("cpu")) {
    std::string_view line = take_until(stat, '\n').substr(3);
    const uint64_t cpu = take_number(line);
    for (int field = 0; field < kFieldsBeforeIdle; ++field) take_number(line);
    if (CPU_ISSET(cpu, &cpus)) ticks += take_number(line);
  }
  return static_cast<int64_t>(ticks) * (kSecond / sysconf(_SC_CLK_TCK));
}

bool IdleWatch::has_spare_cpu(int64_t now) {
  constexpr int64_t kReadEveryNs = 200 * kMillisecond;
  // gVisor tells nothing of how busy its CPUs are.
  if (is_gvisor()) return CPU_COUNT(&allowed_) > 1;
  if (now - read_ns_ < kReadEveryNs) return has_spare_cpu_;
  const int64_t idle_ns = idle_time_ns(read_file("/proc/stat"), allowed_);
  has_spare_cpu_ = read_ns_ != 0 && 2 * (idle_ns - idle_ns_) > now - read_ns_;
  read_ns_ = now;
  idle_ns_ = idle_ns;
  return has_spare_cpu_;
}

}  // namespace truestack
