#include "agent/timer/thread_timers.h"

#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "agent/timer/kernel.h"
#include "agent/timer/signal.h"

namespace truestack::timer {
namespace {

timespec as_timespec(int64_t ns) {
  return {ns / kNanosecondsPerSecond, ns % kNanosecondsPerSecond};
}

// False if it has none, or another thread was quicker.
bool delete_timer(ThreadTimer& timer) {
  const int id = timer.id_plus_one.exchange(0) - 1;
  if (id >= 0) call(SYS_timer_delete, id);
  return id >= 0;
}

}  // namespace

void ThreadTimers::fit_to_limit() {
  rlimit pending{};
  call(SYS_prlimit64, 0, RLIMIT_SIGPENDING, nullptr, &pending);
  limit_ = std::min<size_t>(pending.rlim_cur / 4, timers_.size());
}

ThreadTimer* ThreadTimers::reserve() {
  for (size_t i = 0; i < limit_; ++i) {
    int free = 0;
    if (timers_[i].tid != 0 ||
        !timers_[i].tid.compare_exchange_strong(free, ThreadTimer::kReserved))
      continue;
    for (size_t used = used_; used <= i && !used_.compare_exchange_weak(used, i + 1);) {
    }
    return &timers_[i];
  }
  return nullptr;
}

void ThreadTimers::arm(ThreadTimer& timer, int tid, int64_t period_ns) {
  timer.counted_ns = read_ns(clock_of(tid, CpuClock::Exact));
  timer.budget = {};
  timer.landed_ticks = 0;
  timer.has_sampled = false;
  timer.bindings = {};
  timer.tid = tid;
  const auto owners = std::count_if(timers_.data(), timers_.data() + used_,
                                    [&](const ThreadTimer& each) { return each.tid == tid; });
  sigevent event{.sigev_value = {.sival_ptr = &timer},
                 .sigev_signo = own_signal(),
                 .sigev_notify = SIGEV_THREAD_ID};
  event.sigev_notify_thread_id = tid;
  int id = 0;
  if (owners != 1 || call(SYS_timer_create, clock_of(tid, CpuClock::Ticks), &event, &id) != 0) {
    timer.tid = 0;
    return;
  }
  // From a random point in its first period, or at a low rate no short thread would be seen.
  const uint64_t random = ts_mix(static_cast<uint64_t>(read_ns(CLOCK_MONOTONIC)), tid);
  const itimerspec pace{as_timespec(period_ns),
                        as_timespec(1 + static_cast<int64_t>(random % period_ns))};
  call(SYS_timer_settime, id, 0, &pace, nullptr);
  timer.id_plus_one = id + 1;
}

std::optional<int64_t> ThreadTimers::release(int tid) {
  for (size_t i = 0; i < used_; ++i) {
    ThreadTimer& timer = timers_[i];
    if (timer.tid != tid || !delete_timer(timer)) continue;
    const int64_t counted_ns = timer.counted_ns;
    timer.tid = 0;
    return counted_ns;
  }
  return std::nullopt;
}

void ThreadTimers::release_all() {
  for (size_t i = 0; i < used_; ++i) {
    if (delete_timer(timers_[i])) timers_[i].tid = 0;
  }
}

void ThreadTimers::forget_all() {
  for (size_t i = 0; i < used_; ++i) timers_[i].tid = timers_[i].id_plus_one = 0;
  used_ = 0;
}

ThreadTimer* ThreadTimers::find(const void* value) {
  const uint64_t offset = std::bit_cast<uint64_t>(value) - std::bit_cast<uint64_t>(timers_.data());
  return offset < sizeof timers_ ? &timers_[offset / sizeof(ThreadTimer)] : nullptr;
}

}  // namespace truestack::timer
