// The part of ElfFile that reads symbol tables.

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "native/elf/elf_file.h"
#include "native/elf/elf_sections.h"
#include "os/memory/view.h"

namespace truestack {
namespace {

// Where `name` is in a table of strings. The table can have a hundred megabytes, so it isn't kept.
std::vector<uint64_t> places_of(std::string_view name, const ElfFile& file,
                                const GElf_Shdr& table) {
  constexpr size_t kBlock = 1U << 16U;
  constexpr size_t kMostPlaces = 16;
  const std::string ended = std::string(name) + '\0';
  std::vector<uint64_t> places;
  for (uint64_t start = 0; start < table.sh_size && places.size() < kMostPlaces; start += kBlock) {
    const std::string block = file.read(table.sh_offset + start, kBlock + name.size());
    if (block.empty()) break;
    const char* end = block.data() + block.size();
    for (const char* at = block.data();
         (at = static_cast<const char*>(
              memmem(at, static_cast<size_t>(end - at), ended.data(), ended.size()))) != nullptr;
         ++at)
      places.push_back(start + static_cast<uint64_t>(at - block.data()));
  }
  return places;
}

struct Candidate {
  GElf_Sym symbol;
  std::string_view name;

  // Later ones cover earlier ones: inner ranges win, and among aliases the name that perf chooses.
  auto order() const {
    const auto binding = GELF_ST_BIND(symbol.st_info);
    return std::tuple(symbol.st_value, ~symbol.st_size, binding != STB_WEAK, binding == STB_GLOBAL,
                      ~name.find_first_not_of('_'), name.size());
  }
};

void add_functions(Elf* elf, const ElfSection& table, std::vector<Candidate>& candidates) {
  Elf_Data* data = table.data();
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const auto type = GELF_ST_TYPE(symbol.st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view name = string_at(elf, table.header.sh_link, symbol.st_name);
    if (!name.empty()) candidates.push_back({symbol, name});
  }
}

// Assembly often leaves its labels without a size. A full symbol table has every function, so such
// a label's code ends at the next symbol.
void add_labels(Elf* elf, const std::vector<ElfSection>& sections, const ElfSection& table,
                Symbols& symbols) {
  std::map<uint64_t, Candidate> starts;
  Elf_Data* data = table.data();
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const std::string_view name = string_at(elf, table.header.sh_link, symbol.st_name);
    const bool is_code = symbol.st_shndx < sections.size() &&
                         (sections[symbol.st_shndx].header.sh_flags & SHF_EXECINSTR) != 0;
    // `$x` and `$d` are AArch64's marks of code and data.
    if (is_code && !name.empty() && !name.starts_with('$'))
      starts.try_emplace(symbol.st_value, Candidate{symbol, name});
  }
  uint64_t next = UINT64_MAX;
  for (; !starts.empty(); starts.erase(std::prev(starts.end()))) {
    const auto& [start, label] = *starts.rbegin();
    const GElf_Shdr& section = sections[label.symbol.st_shndx].header;
    const uint64_t end = std::min(std::exchange(next, start), section.sh_addr + section.sh_size);
    if (label.symbol.st_size == 0 && end > start)
      symbols.assign(start, end - start, std::string(label.name));
  }
}

// The function that the dynamic linker puts into each slot of the GOT.
std::map<uint64_t, std::string_view> imports_of(Elf* elf, const std::vector<ElfSection>& sections) {
  std::map<uint64_t, std::string_view> imports;
  for (const ElfSection& section : sections) {
    if (section.header.sh_type != SHT_RELA || section.header.sh_link >= sections.size()) continue;
    const ElfSection& table = sections[section.header.sh_link];
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(section.data(), i, &relocation) != nullptr; ++i) {
      const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info));
      if (index > 0 && gelf_getsym(table.data(), index, &symbol) != nullptr)
        imports[relocation.r_offset] = string_at(elf, table.header.sh_link, symbol.st_name);
    }
  }
  return imports;
}

// Each stub is named by the slot that its `jmp *slot(%rip)` reads: linkers differ in their order.
void add_x86_stubs(Elf* elf, const std::vector<ElfSection>& sections, Symbols& symbols) {
  constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";
  constexpr std::string_view kJump = "\xff\x25";
  const auto imports = imports_of(elf, sections);
  for (const ElfSection& section : sections) {
    if (!section.name.starts_with(".plt")) continue;
    const std::string_view code = section.bytes();
    const size_t size = section.header.sh_entsize == 8 ? 8 : 16;
    for (size_t start = 0; start + size <= code.size(); start += size) {
      size_t at = start + (code.substr(start).starts_with(kEndBranch) ? kEndBranch.size() : 0);
      if (code[at] == '\xf2') ++at;  // the `bnd` prefix
      if (!code.substr(at).starts_with(kJump)) continue;
      const auto distance = static_cast<uint64_t>(int64_t{View(code.substr(at)).get<int32_t>(2)});
      const auto import = imports.find(section.header.sh_addr + at + 6 + distance);
      if (import != imports.end())
        symbols.assign(section.header.sh_addr + start, size, std::string(import->second) + "@plt");
    }
  }
}

}  // namespace

std::optional<uint64_t> ElfFile::find_symbol(std::string_view name) const {
  const std::vector<ElfSection> sections = sections_of(elf_.get());
  for (const ElfSection& table : sections) {
    const GElf_Shdr& header = table.header;
    if ((header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB) ||
        header.sh_link >= sections.size())
      continue;
    const std::vector<uint64_t> places = places_of(name, *this, sections[header.sh_link].header);
    Elf_Data* data = places.empty() ? nullptr : table.data();
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (symbol.st_shndx != SHN_UNDEF && std::ranges::find(places, symbol.st_name) != places.end())
        return symbol.st_value;
    }
  }
  return std::nullopt;
}

bool ElfFile::add_symbols_to(Symbols& symbols) const {
  const std::vector<ElfSection> sections = sections_of(elf_.get());
  std::vector<Candidate> candidates;
  const bool is_object = header_of(elf_.get()).e_type == ET_REL;
  bool has_symtab = false;
  for (const ElfSection& section : sections) {
    const auto type = section.header.sh_type;
    if (type == SHT_SYMTAB || type == SHT_DYNSYM) add_functions(elf_.get(), section, candidates);
    if (type == SHT_SYMTAB && !is_object) add_labels(elf_.get(), sections, section, symbols);
    has_symtab = has_symtab || type == SHT_SYMTAB;
  }
  // An object file counts from the start of each section.
  for (auto& [symbol, name] : candidates) {
    if (is_object && symbol.st_shndx < sections.size())
      symbol.st_value += sections[symbol.st_shndx].header.sh_addr;
  }
  std::ranges::reverse(candidates);  // the first of equals wins
  std::ranges::stable_sort(candidates, {}, &Candidate::order);
  for (const auto& [symbol, name] : candidates)
    symbols.assign(symbol.st_value, symbol.st_size, std::string(name));

  if (machine() == EM_X86_64) add_x86_stubs(elf_.get(), sections, symbols);
  return has_symtab;
}

}  // namespace truestack
