#pragma once

// System calls without the C library: they leave errno alone, and no other preloaded library sees
// them. A failure is a negative errno.

#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <string_view>
#include <type_traits>

#ifndef sigev_notify_thread_id  // only in the newest glibc
#define sigev_notify_thread_id _sigev_un._tid
#endif

namespace truestack::timer {

inline long call_with_words(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                            long f = 0) {
#ifdef __aarch64__
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
#else
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#endif
}

template <typename Value>
long as_word(Value value) {
  if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>)
    return reinterpret_cast<long>(value);
  else
    return static_cast<long>(value);
}

template <typename... Arguments>
long call(long number, Arguments... arguments) {
  return call_with_words(number, as_word(arguments)...);
}

inline int own_pid() { return static_cast<int>(call(SYS_getpid)); }
inline int own_tid() { return static_cast<int>(call(SYS_gettid)); }
inline bool is_alive(int64_t pid) { return call(SYS_kill, pid, 0) != -ESRCH; }

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

// With SYS_clock_getres, its resolution. 0 if there is no such clock.
inline int64_t read_ns(clockid_t clock, long number = SYS_clock_gettime) {
  timespec time{};
  call(number, clock, &time);
  return time.tv_sec * kNanosecondsPerSecond + time.tv_nsec;
}

// The time between two of the kernel's ticks.
inline int64_t kernel_tick_ns() { return read_ns(CLOCK_MONOTONIC_COARSE, SYS_clock_getres); }

// A thread's CPU time: as the ticks that landed in it, or as the scheduler measured it.
enum class CpuClock : uint8_t { Ticks = 4, Exact = 6 };

inline clockid_t clock_of(int tid, CpuClock kind) {
  return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3U | static_cast<unsigned>(kind));
}

// From a status file in /proc. It grows with each seccomp filter, and is 0 without any.
inline uint64_t sandbox_in(std::string_view status) {
  uint64_t sandbox = 0;
  for (const std::string_view key : {"\nSeccomp:\t", "\nSeccomp_filters:\t"}) {
    const size_t at = status.find(key);
    uint64_t number = 0;
    for (size_t i = at + key.size();
         at != std::string_view::npos && i < status.size() && status[i] != '\n'; ++i)
      number = 10 * number + static_cast<uint64_t>(status[i] - '0');
    sandbox += number;
  }
  return sandbox;
}

}  // namespace truestack::timer
