#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>

#include "base/quantity.h"

namespace truestack {

inline bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// A file's owner can give it any time, also one that nanoseconds can't hold.
inline int64_t unix_ns(const timespec& time) {
  return std::clamp<int64_t>(time.tv_sec, 0, INT64_MAX / kSecond - 1) * kSecond + time.tv_nsec;
}

}  // namespace truestack
