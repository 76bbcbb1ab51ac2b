#pragma once

#include "model/books.h"

namespace truestack {

// Whether the stack is a marker for resident memory that no sampled block explains.
inline bool is_unsampled_memory(const Stacks& stacks, StackId stack) {
  if (stacks[stack].caller != StackId::None) return false;
  const Function& function = stacks[stacks.innermost_function(stack)];
  return function.kind == FrameKind::Marker && is_marker_of_memory(stacks[function.name]);
}

}  // namespace truestack
