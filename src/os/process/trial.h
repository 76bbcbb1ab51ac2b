#pragma once

// Tries things in a child, where a sandbox that kills for them or a kernel that gets them wrong
// does no harm.

#include <cstdint>
#include <functional>

namespace truestack {

enum class Trial : uint8_t {
  Killed,
  Refused,
  Harms,    // it is allowed, but goes wrong
  Untried,  // there was no process or memory to try it in
  Works,
};

inline bool has_failed(Trial trial) { return trial != Trial::Works && trial != Trial::Untried; }

Trial try_in_child(const std::function<Trial()>& attempt);

bool has_seccomp_filter();

// Whether our seccomp filter lets a system call through. It is made with invalid arguments.
Trial try_filter(long call);

// A guarded one is not dumpable, and so takes the same right as another user's.
enum class Kin : uint8_t { Child, Unrelated, Guarded };

// Each on a process that is made for it.
Trial try_reading(Kin kin);
Trial try_stopping();

// Whether we may read a file whose mode forbids it, as that of /proc/PID/syscall does to others.
bool opens_closed_files();

}  // namespace truestack
