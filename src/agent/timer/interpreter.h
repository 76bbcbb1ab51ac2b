#pragma once

#include "agent/timer/abi.h"
#include "cpython/layout/layout.h"

namespace truestack::timer {

// The CPython of this process. It need not have started.
struct Interpreter {
  // False if there is none that we can read. Not safe after fork.
  bool find();

  // Fills in all that the header says of the process.
  void describe(Header& header) const;

  PythonVersion version;
  ts_program program{};
  uint64_t main_stack_end = 0;
};

}  // namespace truestack::timer
