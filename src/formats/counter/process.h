#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "formats/counter/image.h"
#include "formats/io/input.h"

namespace truestack {

// A file of Python code, and how a process stood when it ran that.
struct CountedFile {
  std::string name;  // as the code has it
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::string working_folder;  // these two only for a relative name
  std::string first_folder;    // when counting began

  auto operator<=>(const CountedFile&) const = default;
};

// What one image says of its process, apart from the counts.
struct CountedProcess {
  int64_t pid = 0;
  std::string command;
  std::string working_folder;  // when counting began
  std::set<CountedFile> files;
  std::string last_seen;  // the innermost open function: "work (app.py:12)", or empty
};

// `also` sees each record too. Throws Error.
CountedProcess read_counted_process(
    Input& input, const std::function<void(image::Kind, std::string_view)>& also = {});

}  // namespace truestack
