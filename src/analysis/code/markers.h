#pragma once

// The markers that hold CPU time or memory for which there is no Python stack.

#include <string_view>

#include "model/stacks.h"

namespace truestack {

// In a few words, for a reader who meets it in a table. Empty for any other function.
std::string_view meaning_of_marker(const Stacks& stacks, const Function& function);

// Whether the stack is one such marker and nothing else.
inline bool is_unexplained(const Stacks& stacks, StackId stack) {
  return stacks[stack].caller == StackId::None &&
         !meaning_of_marker(stacks, stacks[stacks.innermost_function(stack)]).empty();
}

}  // namespace truestack
