#pragma once

#include "model/profile.h"

namespace truestack {

// CPU time that only the kernel's accounts tell of belongs to no known thread. Its samples have a
// thread row for each process and marker, without a tid and named as the marker. They are no
// observations, and the row is no thread of the program.
inline bool is_from_books(const Stacks& stacks, const Thread& thread) {
  if (thread.tid != 0) return false;
  const std::string& name = stacks[thread.name];
  return name == kNoPythonFrameMarker || name == kNativeThreadsMarker || name == kMissedMarker;
}

}  // namespace truestack
