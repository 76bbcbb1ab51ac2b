#pragma once

// What the names that frameworks and their users commonly choose tell about a function.

#include "analysis/code/own_code.h"

namespace truestack {

struct Conventions {
  // Of a library's function.
  bool dispatches = false;    // it is on the way to a handler
  bool has_job = false;       // a request, task or test is in hand while it runs
  bool calls_next = false;    // only a middleware calls it
  bool is_layer = false;      // what it calls is the next middleware
  bool runs_tests = false;    // or fixtures
  bool collects = false;      // it looks for tests
  bool serves = false;        // it waits for requests until the end
  bool is_installed = false;  // and not of the standard library

  // Of one of the user's.
  bool can_be_entry = false;
  bool is_test = false;
  bool is_wrapper = false;  // or a middleware
};

Conventions conventions_of(const Stacks& stacks, const OwnCode& own, FunctionId id);

}  // namespace truestack
