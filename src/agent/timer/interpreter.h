#pragma once

#include <dlfcn.h>

#include "agent/timer/abi.h"
#include "cpython/layout/layout.h"

namespace truestack::timer {

template <typename Symbol>
Symbol* find_global(const char* name) {
  return reinterpret_cast<Symbol*>(dlsym(RTLD_DEFAULT, name));
}

// The CPython of this process. It need not have started.
struct Interpreter {
  // Finds it, and has `in_fork` called in each fork. False if there is none that we can read, or
  // the agent can't work here. Not safe after fork.
  bool enter(void (*in_fork)());

  // Fills in all that the header says of the process.
  void describe(Header& header) const;

  PythonVersion version;
  ts_program program{};
  uint64_t main_stack_end = 0;
};

}  // namespace truestack::timer
