#pragma once

#include "engines/bpf/abi.h"
#include "os/process/process_clock.h"

namespace truestack {

// Compares the CPU time of a process with what the kernel has reported of it.
class CpuAccount {
 public:
  struct Balance {
    int64_t used_ticks = 0;  // since the last balance
    int64_t lost_ticks = 0;  // that no timer interrupted
  };

  CpuAccount(pid_t pid, int64_t period_ns) : clock_(pid), period_ns_(period_ns) {}

  void note_event(const ts_event& event);

  // Each loss is returned once. With `may_lose` false it is kept for later.
  Balance settle(size_t thread_count, bool may_lose);

  enum class Silence : uint8_t { Broken, Idle, Running };

  // Whether there was an event since the last call, and if not, whether there should have been.
  Silence check_silence();

 private:
  ProcessClock clock_;
  int64_t period_ns_;

  std::optional<int64_t> settled_cpu_ns_;
  int64_t missing_ticks_ = 0;
  int64_t missing_before_ = 0;

  bool is_heard_ = true;
  int64_t heard_at_cpu_ns_ = 0;
};

}  // namespace truestack
