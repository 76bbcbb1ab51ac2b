#pragma once

#include <cstdint>
#include <ctime>
#include <optional>

#include "base/quantity.h"

namespace truestack {

// The kernel adds to a running thread's CPU time only at its own ticks, so that clock lags by one.
constexpr int64_t kUsualKernelTickNs = 4 * kMillisecond;
constexpr int64_t kLongestKernelTickNs = 10 * kMillisecond;

inline std::optional<int64_t> read_clock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline int64_t now_ns() { return read_clock(CLOCK_MONOTONIC).value_or(0); }

inline int64_t unix_now_ns() { return read_clock(CLOCK_REALTIME).value_or(0); }

// Of the calling thread. Chores are paced by their cost, and waiting for a CPU is no part of that.
inline int64_t own_cpu_ns() { return read_clock(CLOCK_THREAD_CPUTIME_ID).value_or(0); }

// Returns early if a signal is handled.
inline void sleep_until(int64_t deadline_ns) {
  const timespec deadline{deadline_ns / kSecond, deadline_ns % kSecond};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
}

// Paces a chore that may have to be tried again and again: each gap is a share of the time since
// the start, so the chore is never late by more than that share.
class Backoff {
 public:
  Backoff(double share, int64_t longest_gap_ns) : share_(share), longest_gap_ns_(longest_gap_ns) {}

  void restart(int64_t now) { start_ = due_ = now; }

  // If the chore is due, says so and counts it as done.
  bool take(int64_t now) {
    if (now < due_) return false;
    const auto gap = static_cast<int64_t>(share_ * static_cast<double>(now - start_));
    due_ = now + (gap < longest_gap_ns_ ? gap : longest_gap_ns_);
    return true;
  }

 private:
  double share_;
  int64_t longest_gap_ns_;
  int64_t start_ = 0;
  int64_t due_ = 0;
};

}  // namespace truestack
