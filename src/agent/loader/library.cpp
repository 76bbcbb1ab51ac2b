#include "agent/loader/library.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>

namespace truestack::loader {
namespace {

uint32_t gnu_hash_of(std::string_view text) {
  uint32_t hash = 5381;
  for (const char c : text) hash = hash * 33 + static_cast<uint8_t>(c);
  return hash;
}

// The numbers of the symbols that may have this name, up to the one after the last.
std::pair<uint32_t, uint32_t> candidates_for(const Library& library, const char* name) {
  if (const auto* table = library.dynamic_table<const uint32_t>(DT_GNU_HASH)) {
    const uint32_t bucket_count = table[0];
    const uint32_t first_hashed = table[1];
    const uint32_t* buckets = table + 4 + size_t{2} * table[2];  // after the Bloom filter
    const uint32_t first = bucket_count == 0 ? 0 : buckets[gnu_hash_of(name) % bucket_count];
    if (first == 0 || first < first_hashed) return {};
    uint32_t last = first;
    while ((buckets[bucket_count + last - first_hashed] & 1U) == 0) ++last;
    return {first, last + 1};
  }
  const auto* table = library.dynamic_table<const uint32_t>(DT_HASH);
  return {0, table == nullptr ? 0 : table[1]};
}

}  // namespace

bool Library::take(size_t index) {
  struct Search {
    Library& found;
    size_t skipped;
  } search{*this, index};
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* data) {
    auto& [found, skipped] = *static_cast<Search*>(data);
    if (skipped-- != 0) return 0;
    found.base = info->dlpi_addr;
    found.segments = {info->dlpi_phdr, info->dlpi_phnum};
    found.name.assign({info->dlpi_name});
    return 1;
  };
  return dl_iterate_phdr(visit, &search) != 0;
}

Extent Library::extent() const {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    start = std::min(start, segment.p_vaddr);
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  return {base + start, end > start ? end - start : 0};
}

uint64_t Library::dynamic_value(int64_t tag) const {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = std::bit_cast<const Elf64_Dyn*>(base + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

Elf64_Sym* Library::find_export(const char* symbol_name) const {
  auto* symbols = dynamic_table<Elf64_Sym>(DT_SYMTAB);
  const auto* names = dynamic_table<const char>(DT_STRTAB);
  for (auto [index, end] = candidates_for(*this, symbol_name); index < end; ++index) {
    Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL &&
        std::strcmp(names + symbol.st_name, symbol_name) == 0)
      return &symbol;
  }
  return nullptr;
}

// The linker takes away the right to write from the whole pages of PT_GNU_RELRO.
bool Library::write_word(uint64_t* place, uint64_t value) const {
  const uint64_t page_bytes = getauxval(AT_PAGESZ);
  const auto address = std::bit_cast<uint64_t>(place);
  const uint64_t page = address / page_bytes * page_bytes;
  bool is_writable = false;
  bool is_protected = false;
  int rights = PROT_READ;
  for (const Elf64_Phdr& segment : segments) {
    const uint64_t start = base + segment.p_vaddr;
    if (address - start >= segment.p_memsz) continue;
    if (segment.p_type == PT_LOAD) is_writable = (segment.p_flags & PF_W) != 0;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) rights |= PROT_EXEC;
    if (segment.p_type == PT_GNU_RELRO) is_protected = page + page_bytes <= start + segment.p_memsz;
  }
  is_protected = is_protected || !is_writable;
  if (is_protected && syscall(SYS_mprotect, page, page_bytes, rights | PROT_WRITE) != 0)
    return false;
  std::atomic_ref(*place).store(value);
  if (is_protected) syscall(SYS_mprotect, page, page_bytes, rights);
  return true;
}

}  // namespace truestack::loader
