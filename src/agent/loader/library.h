#pragma once

#include <link.h>

#include <bit>

#include "agent/loader/bare.h"
#include "agent/loader/imports.h"

namespace truestack::loader {

// A loaded program or library, as the dynamic linker sees it.
struct Library {
  // Becomes the one that so many come before. False if there is none.
  bool take(size_t index);

  Extent extent() const;

  // Null unless it defines that name for others.
  Elf64_Sym* find_export(const char* symbol_name) const;

  // Also where the page is read-only. False if the system refuses.
  bool write_word(uint64_t* place, uint64_t value) const;

  uint64_t dynamic_value(int64_t tag) const;

  // The linker adds the base to these, unless the section is read-only.
  template <typename Table>
  Table* dynamic_table(int64_t tag) const {
    const uint64_t value = dynamic_value(tag);
    return std::bit_cast<Table*>(value != 0 && value < base ? value + base : value);
  }

  uint64_t base = 0;
  std::span<const Elf64_Phdr> segments;
  Path name;
};

}  // namespace truestack::loader
