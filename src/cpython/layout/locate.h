#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "cpython/layout/layout.h"
#include "os/memory/loaded_image.h"
#include "os/process/proc.h"

namespace truestack {

struct Runtime {
  Address address{};  // of _PyRuntime
  PythonVersion version;
  Layout layout;
  std::string binary;
};

// Finds CPython in processes, by content and never by name. It remembers what each file holds, so
// the workers of a pool are found at little cost.
class RuntimeLocator {
 public:
  // Nothing unless an interpreter has been started in the process. A `thorough` search also finds
  // one that is linked into a program without exporting anything, but reads much more.
  // Throws Error for PyPy, and for a version that we can't read.
  std::optional<Runtime> locate(pid_t pid, Memory& memory, bool thorough) {
    return locate(file_mappings(pid), memory, thorough);
  }
  std::optional<Runtime> locate(std::span<const Mapping> mappings, Memory& memory, bool thorough);

  // Whether any process so far had CPython's code in it, started or not.
  bool has_seen_python() const { return has_seen_python_; }

 private:
  struct Facts {
    bool is_python = false;
    bool is_pypy = false;
    bool searched_thoroughly = false;
    std::optional<uint64_t> runtime;  // from the start of the file's mapping
    std::optional<PythonVersion> version;

    bool is_unsettled(bool thorough) const {
      return is_python ? !version || !runtime : thorough && !searched_thoroughly;
    }
  };

  static void learn(Facts& facts, Memory& memory, Address header, bool thorough);

  std::map<std::string, Facts> by_file_;
  bool has_seen_python_ = false;
};

// The version in the text that Py_GetVersion makes, anywhere in `data`.
std::optional<PythonVersion> find_version_banner(std::string_view data);

}  // namespace truestack
