#pragma once

// libelf's headers and sections, for the sources of ElfFile.

#include <gelf.h>

#include <string_view>
#include <vector>

namespace truestack {

struct ElfSection {
  GElf_Shdr header{};
  std::string_view name;
  Elf_Scn* handle = nullptr;

  Elf_Data* data() const { return elf_getdata(handle, nullptr); }
  std::string_view bytes() const {
    const Elf_Data* content = data();
    if (content == nullptr || content->d_buf == nullptr) return {};
    return {static_cast<const char*>(content->d_buf), content->d_size};
  }
};

inline std::string_view string_at(Elf* elf, size_t table, size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text == nullptr ? "" : text;
}

// Indexed by section number.
inline std::vector<ElfSection> sections_of(Elf* elf) {
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  std::vector<ElfSection> sections(1);
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf, handle)) != nullptr;) {
    ElfSection& section = sections.emplace_back();
    if (gelf_getshdr(handle, &section.header) == nullptr) continue;
    section.name = string_at(elf, names, section.header.sh_name);
    section.handle = handle;
  }
  return sections;
}

inline GElf_Ehdr header_of(Elf* elf) {
  GElf_Ehdr header{};
  gelf_getehdr(elf, &header);
  return header;
}

}  // namespace truestack
