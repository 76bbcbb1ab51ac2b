#pragma once

// How a job in this library speaks to the front end that runs it.

#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "present/text/terminal.h"

namespace truestack {

using Tell = std::function<void(const Notice&)>;

// For a job that has a target. It throws only until that is touched: afterwards it must see the
// target out, so it tells of a failure and goes on.
struct Listener {
  Tell warn;
  Tell fail;
  Tell remark;                         // on the target, such as that a signal killed it
  std::function<Terminal()> terminal;  // that the summary must fit
};

struct Outcome {
  int status = 0;  // of a launched command
  bool has_failed = false;
  std::string summary;
  std::vector<Notice> notes;  // to follow the summary
  std::string path;           // empty unless one file was saved
  std::string next_step;      // a line that suggests a command, to come last
};

}  // namespace truestack
