#include "dump/cpu_visit.h"

namespace truestack {
namespace {

bool shares_fairly(pid_t tid) {
  const int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
  return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
}

}  // namespace

CpuVisit::CpuVisit(ThreadActivity& host) {
  const auto cpu = static_cast<size_t>(host.last_cpu());
  if (sched_getaffinity(0, sizeof home_, &home_) != 0 || !CPU_ISSET(cpu, &home_) ||
      !shares_fairly(host.tid()))
    return;
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  has_moved_ = sched_setaffinity(0, sizeof only, &only) == 0;
}

CpuVisit::~CpuVisit() {
  if (has_moved_) sched_setaffinity(0, sizeof home_, &home_);
}

}  // namespace truestack
