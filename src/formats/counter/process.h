#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "formats/input.h"

namespace truestack {

// What one image says of its process, apart from the counts.
struct CountedProcess {
  int64_t pid = 0;
  std::string command;
  std::string working_folder;   // when counting began
  std::set<std::string> files;  // of the Python code that it ran, as that code names them
  std::string last_seen;        // the innermost open function: "work (app.py:12)", or empty
};

// Throws Error.
CountedProcess read_counted_process(Input& input);

}  // namespace truestack
