#pragma once

#include <sched.h>

#include <cstdint>
#include <string_view>

namespace truestack {

// Tells whether the CPUs that we may use have had half of one to spare, of late.
class IdleWatch {
 public:
  IdleWatch() { sched_getaffinity(0, sizeof allowed_, &allowed_); }

  bool has_spare_cpu(int64_t now);

 private:
  cpu_set_t allowed_{};
  int64_t read_ns_ = 0;
  int64_t idle_ns_ = 0;
  bool has_spare_cpu_ = false;
};

// Summed over those CPUs, from the text of /proc/stat.
int64_t idle_time_ns(std::string_view stat, const cpu_set_t& cpus);

}  // namespace truestack
