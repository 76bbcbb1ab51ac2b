#pragma once

#include <optional>
#include <string>

#include "native/elf/elf_file.h"

namespace truestack {

// Finds the files that hold what was stripped from a binary. Each is checked against the build id
// or checksum that the binary states.
struct DebugSearch {
  std::string root;  // of the target's files, if it is not ours; both are searched
  bool uses_debuginfod = false;

  // `path` is the binary's, as the target sees it.
  std::optional<ElfFile> debug_file_of(const ElfFile& binary, const std::string& path) const;

  // The file into which dwz has moved what several debug files share.
  std::optional<ElfFile> shared_file_of(const ElfFile& debug_file) const;
};

// Adds the names that `binary` lacks: from its debug file, or else from the MiniDebugInfo that
// Fedora and its kin leave in it.
void add_stripped_symbols(const ElfFile& binary, const std::optional<ElfFile>& debug_file,
                          Symbols& symbols);

// Where `perf record` keeps a copy of each binary that it saw.
std::string perf_cache_entry(std::string_view build_id);

}  // namespace truestack
