#pragma once

#include <sched.h>

#include <thread>
#include <utility>

#include "os/self/signals.h"

namespace truestack {

// A thread that stays out of the sampler's way. It takes no signals, which are to end the sampler's
// sleep, and as a batch thread it preempts no one when it wakes.
template <typename Work>
std::thread start_quiet_thread(Work work) {
  const HeldSignals inherited;
  return std::thread([work = std::move(work)] {
    const sched_param priority{};
    sched_setscheduler(0, SCHED_BATCH, &priority);
    work();
  });
}

}  // namespace truestack
