#pragma once

// Stands in for Python's allocators, by PyMem_SetAllocator. None of this needs the GIL.

#include "agent/loader/imports.h"

namespace truestack::memory {

// Comes first. Gives the interpreter's code, or nothing if it lacks what is needed.
loader::Extent find_python_functions();

// Python must have chosen its allocators.
void hook_python(bool sees_malloc, bool is_free_threaded);

// Ours stay where another hook has been put over them.
void unhook_python();

// Whether a hook that was below ours has put back what was below itself.
bool are_python_hooks_lost();

bool is_python_cleaning_up();

struct OwnState {
  const void* address = nullptr;  // null for a thread that runs no Python
  bool is_attached = false;       // it holds the GIL, where there is one
};

OwnState own_python_state();

}  // namespace truestack::memory
