#pragma once

#include <memory>
#include <string>
#include <vector>

#include "native/elf/debug_files.h"

namespace truestack {

// The DWARF of a binary: source lines, and which functions were inlined where. Each unit and
// function is indexed when an address first falls into it. Whatever is damaged reads as absent.
class SourceLines {
 public:
  struct Place {
    std::string symbol;  // mangled; empty if not known
    std::string file;
    int line = 0;
  };

  SourceLines(ElfFile file, const DebugSearch& search);
  ~SourceLines();

  // The function at `address`, then those inlined into it there. Empty if it isn't described.
  std::vector<Place> find(uint64_t address);

 private:
  struct Index;

  ElfFile file_;
  std::optional<ElfFile> shared_file_;
  std::unique_ptr<Index> index_;
};

}  // namespace truestack
