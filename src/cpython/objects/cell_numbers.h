#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "cpython/layout/locate.h"
#include "os/memory/memory.h"

namespace truestack {

// The numbers of the cells that a process's IPython has run. Its compiler keeps them by file name
// for tracebacks, from IPython 8 on.
class CellNumbers {
 public:
  // Of the latest run of that cell. Nothing if the process has no shell, or that has no such cell.
  std::optional<uint64_t> of(const Runtime& runtime, Memory& memory, const std::string& file);

 private:
  Address numbers_{};                              // the dictionary
  std::unordered_map<std::string, Address> keys_;  // those of its keys that have been read
};

}  // namespace truestack
