#pragma once

#include "agent/loader/imports.h"

namespace truestack::memory {

// Stands in for malloc and its relatives, and for the functions that map memory. Call it once.
// False if malloc can't be seen. What `interpreter` maps for its own allocators is passed over.
bool hook_c_library(loader::Entrance entrance, loader::Extent interpreter);

}  // namespace truestack::memory
