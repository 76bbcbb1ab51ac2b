#include "target/cpu_visit.h"

#include <sched.h>

namespace truestack {
namespace {

bool shares_fairly(pid_t tid) {
  const int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
  return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
}

}  // namespace

bool visit_cpu_of(ThreadActivity& thread) {
  const auto cpu = static_cast<size_t>(thread.last_cpu());
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || !CPU_ISSET(cpu, &allowed) ||
      !shares_fairly(thread.tid()))
    return false;
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) return false;
  // The scheduler leaves us here for as long as we keep running.
  sched_setaffinity(0, sizeof allowed, &allowed);
  return true;
}

}  // namespace truestack
