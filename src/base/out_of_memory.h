#pragma once

#include <new>

namespace truestack {

// A std::bad_alloc that a user can understand, wherever its message ends up.
struct OutOfMemory : std::bad_alloc {
  const char* what() const noexcept override {
    return "truestack ran out of memory. Allow it more (see 'ulimit -v' and any container's "
           "limit), or give it less: a shorter recording, a lower rate or fewer files.";
  }
};

}  // namespace truestack
