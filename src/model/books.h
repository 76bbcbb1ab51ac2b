#pragma once

#include "model/profile.h"

namespace truestack {

// Resident memory that no sampled block or mapping explains. Each is a whole stack.
constexpr std::string_view kProgramFilesMarker = "[program files]";
constexpr std::string_view kNotReturnedMarker = "[freed, not returned]";
constexpr std::string_view kEarlierMemoryMarker = "[before the recording]";
constexpr std::string_view kInheritedMarker = "[inherited]";  // by a fork, and no longer shared

constexpr bool is_marker_of_memory(std::string_view name) {
  return name == kProgramFilesMarker || name == kNotReturnedMarker ||
         name == kEarlierMemoryMarker || name == kInheritedMarker;
}

// CPU time and memory that only the kernel's accounts tell of belong to no known thread. They have
// a thread row for each process and marker, without a tid and named as the marker. They are no
// observations, and the row is no thread of the program.
inline bool is_from_books(const Stacks& stacks, const Thread& thread) {
  if (thread.tid != 0) return false;
  const std::string& name = stacks[thread.name];
  return name == kNoPythonFrameMarker || name == kNativeThreadsMarker || name == kMissedMarker ||
         is_marker_of_memory(name);
}

}  // namespace truestack
