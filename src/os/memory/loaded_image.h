#pragma once

#include <elf.h>

#include <optional>
#include <string_view>
#include <vector>

#include "os/memory/memory.h"

namespace truestack {

// Of the 64-bit ELF file whose start is mapped at `header`. Empty if there is none.
std::vector<Elf64_Phdr> program_headers(Memory& memory, Address header);

// A 64-bit ELF program or library, read from the memory of the process that loaded it. That needs
// no file, so it works when the file is deleted or in another mount namespace.
class LoadedImage {
 public:
  // `header` is where the start of the file is mapped.
  static std::optional<LoadedImage> open(Memory& memory, Address header);

  // Looks in the exported symbols, which survive stripping. Null if it isn't defined here.
  Address find_symbol(std::string_view name) const;

  // Data and bss.
  const std::vector<Range>& writable_segments() const { return writable_; }
  const std::vector<Range>& constant_segments() const { return constant_; }

 private:
  explicit LoadedImage(Memory& memory) : memory_(&memory) {}
  bool read_dynamic_section(Range section);
  Address find_by_gnu_hash(std::string_view name) const;
  Address find_by_sysv_hash(std::string_view name) const;
  Address symbol_if_named(uint32_t index, std::string_view name) const;
  uint32_t word(Address table, uint64_t index) const;

  Memory* memory_;
  Address bias_{};
  Address symbols_{};
  Address strings_{};
  Address gnu_hash_{};
  Address sysv_hash_{};
  std::vector<Range> writable_;
  std::vector<Range> constant_;
};

}  // namespace truestack
