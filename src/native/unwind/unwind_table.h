#pragma once

#include <memory>
#include <optional>

#include "native/elf/elf_file.h"
#include "native/unwind/unwind_rule.h"

struct Dwarf_CFI_s;

namespace truestack {

// The .eh_frame of a file, which must outlive it. Addresses are the file's own.
class UnwindTable {
 public:
  explicit UnwindTable(const ElfFile& file);

  std::optional<UnwindRule> rule_at(uint64_t address) const;

  // For an address that has a rule. Stripping leaves this known. Nothing if there is no index.
  std::optional<uint64_t> function_start(uint64_t address) const;

 private:
  Cpu cpu_;
  std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> entries_;
  ElfFile::Contents index_;
};

}  // namespace truestack
