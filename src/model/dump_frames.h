#pragma once

// Recognises the standard library's functions in a dump.

#include <algorithm>

#include "model/dump.h"
#include "model/function_names.h"

namespace truestack {

// The function's name without its class.
inline std::string_view method_of(const Stacks& stacks, FrameId frame) {
  return bare_name(stacks[stacks[stacks[frame].function].name]);
}

inline bool is_in(const Stacks& stacks, FrameId frame, std::string_view file_end) {
  std::string_view file = stacks[stacks[stacks[frame].function].file];
  if (!file.ends_with(file_end)) return false;
  file.remove_suffix(file_end.size());
  return file.empty() || file.ends_with('/');
}

inline bool is_in_call(const Stacks& stacks, const DumpThread& thread, std::string_view file_end,
                       std::string_view method) {
  return std::ranges::any_of(thread.frames, [&](const DumpFrame& frame) {
    return frame.author != Author::Launch && is_in(stacks, frame.id, file_end) &&
           method_of(stacks, frame.id) == method;
  });
}

}  // namespace truestack
