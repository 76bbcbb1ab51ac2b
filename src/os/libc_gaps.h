#pragma once

// What glibc 2.17 or musl lacks. The wheels are built against those.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                          \
  [&] {                                                   \
    auto result = call;                                   \
    while (result == -1 && errno == EINTR) result = call; \
    return result;                                        \
  }()
#endif

namespace truestack {

inline pid_t current_tid() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace truestack
