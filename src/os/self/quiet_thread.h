#pragma once

#include <sched.h>

#include <csignal>
#include <thread>
#include <utility>

namespace truestack {

// A thread that stays out of the sampler's way. It takes no signals, which are to end the sampler's
// sleep, and as a batch thread it preempts no one when it wakes.
template <typename Work>
std::thread start_quiet_thread(Work work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread([work = std::move(work)] {
    const sched_param priority{};
    sched_setscheduler(0, SCHED_BATCH, &priority);
    work();
  });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace truestack
