// A library calls another's function through a slot that the dynamic linker fills. An agent that
// was not preloaded puts its stand-ins there. They stay, and pass calls on once it has stopped.

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>

#include "agent/loader/loader.h"

namespace truestack::loader {
namespace {

constexpr std::array kStoodInFor{"pthread_create", "pthread_cancel", "prctl",   "execv",
                                 "execve",         "execvp",         "execvpe", "execl",
                                 "execle",         "execlp",         "fexecve", "execveat",
                                 "posix_spawn",    "posix_spawnp",   "system",  "popen"};

#ifdef __aarch64__
constexpr std::array<uint32_t, 2> kSlotKinds{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT};
#else
constexpr std::array<uint32_t, 2> kSlotKinds{R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT};
#endif

using StandIns = std::array<void*, kStoodInFor.size()>;

struct Library {
  size_t skipped = 0;  // those that come before it
  uint64_t base = 0;
  std::span<const Elf64_Phdr> segments;
  Path name;
};

int take_library(dl_phdr_info* info, size_t /*size*/, void* result) {
  Library& library = *static_cast<Library*>(result);
  if (library.skipped-- != 0) return 0;
  library.base = info->dlpi_addr;
  library.segments = {info->dlpi_phdr, info->dlpi_phnum};
  library.name.assign({info->dlpi_name});
  return 1;
}

// The linker takes away the right to write from the whole pages of PT_GNU_RELRO.
void fill_slot(const Library& library, uint64_t slot, void* function) {
  const uint64_t page_bytes = getauxval(AT_PAGESZ);
  const uint64_t page = slot / page_bytes * page_bytes;
  bool is_writable = false;
  bool is_protected = false;
  for (const Elf64_Phdr& segment : library.segments) {
    const uint64_t start = library.base + segment.p_vaddr;
    if (slot - start >= segment.p_memsz) continue;
    is_writable = is_writable || (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0);
    is_protected = is_protected ||
                   (segment.p_type == PT_GNU_RELRO && page + page_bytes <= start + segment.p_memsz);
  }
  std::atomic_ref content(*std::bit_cast<void**>(slot));
  if (!is_writable || content == function ||
      (is_protected && syscall(SYS_mprotect, page, page_bytes, PROT_READ | PROT_WRITE) != 0))
    return;
  content = function;
  if (is_protected) syscall(SYS_mprotect, page, page_bytes, PROT_READ);
}

uint64_t dynamic_value(const link_map& map, int64_t tag) {
  for (const Elf64_Dyn* entry = map.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The linker adds the base to these, unless the section is read-only.
template <typename Table>
const Table* dynamic_table(const link_map& map, int64_t tag) {
  const uint64_t value = dynamic_value(map, tag);
  return std::bit_cast<const Table*>(value < map.l_addr ? value + map.l_addr : value);
}

void redirect(const Library& library, const link_map& map, std::span<const Elf64_Rela> relocations,
              const StandIns& stand_ins) {
  const auto* symbols = dynamic_table<Elf64_Sym>(map, DT_SYMTAB);
  const auto* names = dynamic_table<char>(map, DT_STRTAB);
  for (const Elf64_Rela& relocation : relocations) {
    const uint32_t kind = ELF64_R_TYPE(relocation.r_info);
    if (kind != kSlotKinds[0] && kind != kSlotKinds[1]) continue;
    const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    const char* name = names + symbol.st_name;
    for (size_t i = 0; symbol.st_shndx == SHN_UNDEF && i < kStoodInFor.size(); ++i) {
      if (*name == *kStoodInFor[i] && stand_ins[i] != nullptr &&
          std::strcmp(name, kStoodInFor[i]) == 0)
        fill_slot(library, library.base + relocation.r_offset, stand_ins[i]);
    }
  }
}

void redirect(const Library& library, const link_map& map, const StandIns& stand_ins) {
  const size_t calls = dynamic_value(map, DT_PLTRELSZ) / sizeof(Elf64_Rela);
  redirect(library, map, {dynamic_table<Elf64_Rela>(map, DT_JMPREL), calls}, stand_ins);
  // Those that only add the base come first, and are nearly all.
  const size_t others = dynamic_value(map, DT_RELASZ) / sizeof(Elf64_Rela);
  const size_t relative = std::min<size_t>(dynamic_value(map, DT_RELACOUNT), others);
  redirect(library, map, {dynamic_table<Elf64_Rela>(map, DT_RELA) + relative, others - relative},
           stand_ins);
}

}  // namespace

void redirect_imports(void* own_handle) {
  // Ours go straight on to the C library, so a function that another stands in for is left alone.
  StandIns stand_ins{};
  for (size_t i = 0; i < kStoodInFor.size(); ++i) {
    if (dlsym(RTLD_DEFAULT, kStoodInFor[i]) == dlsym(RTLD_NEXT, kStoodInFor[i]))
      stand_ins[i] = dlsym(own_handle, kStoodInFor[i]);
  }
  static Library library;
  for (size_t i = 0; library.skipped = i, dl_iterate_phdr(take_library, &library) != 0; ++i) {
    // This waits for a thread that is still loading it, and keeps any from unloading it.
    void* handle = dlopen(i == 0 ? nullptr : library.name.get(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    link_map* map = nullptr;
    if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 &&
        map->l_addr == library.base)
      redirect(library, *map, stand_ins);
    dlclose(handle);
  }
}

}  // namespace truestack::loader
