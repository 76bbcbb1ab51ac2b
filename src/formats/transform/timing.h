#pragma once

#include <string_view>

#include "model/profile.h"

namespace truestack {

// Whether the samples of a thread follow each other in time. Those of its tasks overlap.
inline bool has_timeline(const Info& info) {
  return info.has_times && !info.measure().is_task_time() && !info.measure().is_memory();
}

inline std::string_view why_no_timeline(const Info& info) {
  if (info.measure().is_memory()) return "the input is of memory";
  return info.has_times ? "the input is of tasks, which overlap in time" : "the input has no times";
}

}  // namespace truestack
