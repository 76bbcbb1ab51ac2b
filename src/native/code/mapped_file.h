#pragma once

#include <vector>

#include "native/code/code_library.h"
#include "os/memory/memory.h"
#include "os/process/proc.h"

namespace truestack {

// One file as one process has mapped it.
struct MappedFile {
  std::vector<Mapping> parts;  // ascending; the first holds the start of the file

  // Set by open().
  bool is_opened = false;
  Binary* binary = nullptr;  // null if it is no ELF file, as when a JIT maps its code twice
  // As it was in memory. It has the headers and the build id, so it shows if another file has come.
  std::string first_page;

  int64_t confirmed_ns = 0;  // when it was last seen to be there
  int64_t vanished_ns = 0;   // when it was first seen to be gone
  int64_t arrived_ns = 0;    // when it was first seen, if it took the place of another

  Range first_page_range() const { return {parts.front().range.start, kPageBytes}; }

  // Finds the file even if it was deleted or is in a container. `pid` is 0 for a core.
  void open(CodeLibrary& library, Memory& memory, pid_t pid,
            const std::shared_ptr<const TargetRoot>& root);

  // Where a symbol of the opened file is in the process; null if it has none.
  Address find_symbol(std::string_view name) const;
};

}  // namespace truestack
