// A library calls another's function through a slot, which the dynamic linker fills from the
// other's table of symbols. Stand-ins go into the slots, and for those yet to be filled into that
// table.

#include "agent/loader/imports.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>

#include "agent/loader/library.h"

namespace truestack::loader {
namespace {

constexpr std::array kStoodInFor{"pthread_create", "pthread_cancel", "prctl",   "execv",
                                 "execve",         "execvp",         "execvpe", "execl",
                                 "execle",         "execlp",         "fexecve", "execveat",
                                 "posix_spawn",    "posix_spawnp",   "system",  "popen"};

// The last is a pointer among the library's variables.
#ifdef __aarch64__
constexpr std::array<uint32_t, 3> kSlotKinds{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
                                             R_AARCH64_ABS64};
#else
constexpr std::array<uint32_t, 3> kSlotKinds{R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64};
#endif

constinit Library visited;  // too large for a small stack

struct Slot {
  const char* name;
  uint64_t* place;
  bool is_import;  // and not a variable, or the library's way to a function of its own

  bool is_for(const char* function) const {
    return *name == *function && std::strcmp(name, function) == 0;
  }
};

template <typename Visit>
void visit_slots_in(std::span<const Elf64_Rela> relocations, Visit& visit) {
  const auto* symbols = visited.dynamic_table<const Elf64_Sym>(DT_SYMTAB);
  const auto* names = visited.dynamic_table<const char>(DT_STRTAB);
  for (const Elf64_Rela& relocation : relocations) {
    const uint32_t kind = ELF64_R_TYPE(relocation.r_info);
    if (std::ranges::count(kSlotKinds, kind) == 0 || relocation.r_offset % sizeof(uint64_t) != 0)
      continue;
    const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    visit(Slot{names + symbol.st_name, std::bit_cast<uint64_t*>(visited.base + relocation.r_offset),
               symbol.st_shndx == SHN_UNDEF && kind != kSlotKinds.back()});
  }
}

// Our own slots keep what they have, and so do those of the dynamic linker.
template <typename Visit>
void visit_slots_of_library(Visit& visit) {
  if (visited.extent().contains(&visited) ||
      (visited.base != 0 && visited.base == getauxval(AT_BASE)))
    return;
  const size_t calls = visited.dynamic_value(DT_PLTRELSZ) / sizeof(Elf64_Rela);
  visit_slots_in({visited.dynamic_table<const Elf64_Rela>(DT_JMPREL), calls}, visit);
  // Those that only add the base come first, and are nearly all.
  const size_t others = visited.dynamic_value(DT_RELASZ) / sizeof(Elf64_Rela);
  const size_t relative = std::min<size_t>(visited.dynamic_value(DT_RELACOUNT), others);
  visit_slots_in({visited.dynamic_table<const Elf64_Rela>(DT_RELA) + relative, others - relative},
                 visit);
}

template <typename Visit>
void visit_slots(Entrance entrance, Visit visit) {
  for (size_t i = 0; visited.take(i); ++i) {
    if (entrance == Entrance::AtStart) {
      visit_slots_of_library(visit);
      continue;
    }
    // This waits for a thread that is still loading it, and keeps any from unloading it.
    void* handle = dlopen(i == 0 ? nullptr : visited.name.get(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    link_map* map = nullptr;
    if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 &&
        map->l_addr == visited.base)
      visit_slots_of_library(visit);
    dlclose(handle);
  }
}

// The first definition is the one that counts. It is in a library that is never unloaded: the C
// library, at the latest. A program calls its own functions without any slot.
bool divert_export(const Diversion& diversion) {
  for (size_t i = 0; visited.take(i); ++i) {
    Elf64_Sym* symbol = visited.find_export(diversion.name);
    if (symbol == nullptr) continue;
    if (i == 0 || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return false;
    *diversion.next = std::bit_cast<void*>(visited.base + symbol->st_value);
    return visited.write_word(&symbol->st_value,
                              std::bit_cast<uint64_t>(diversion.stand_in) - visited.base);
  }
  return false;
}

bool visit_library_around(const void* address) {
  size_t i = 0;
  while (visited.take(i++)) {
    if (visited.extent().contains(address)) return true;
  }
  return false;
}

}  // namespace

Extent extent_around(const void* address) {
  return visit_library_around(address) ? visited.extent() : Extent();
}

void* find_in_vdso(const char* name) {
  if (!visit_library_around(std::bit_cast<const void*>(getauxval(AT_SYSINFO_EHDR)))) return nullptr;
  const Elf64_Sym* symbol = visited.find_export(name);
  return symbol == nullptr ? nullptr : std::bit_cast<void*>(visited.base + symbol->st_value);
}

void redirect_imports(void* own_handle) {
  // Ours go straight on to the C library, so a function that another stands in for is left alone.
  std::array<uint64_t, kStoodInFor.size()> stand_ins{};
  for (size_t i = 0; i < kStoodInFor.size(); ++i) {
    if (dlsym(RTLD_DEFAULT, kStoodInFor[i]) == dlsym(RTLD_NEXT, kStoodInFor[i]))
      stand_ins[i] = std::bit_cast<uint64_t>(dlsym(own_handle, kStoodInFor[i]));
  }
  visit_slots(Entrance::Later, [&](const Slot& slot) {
    for (size_t i = 0; slot.is_import && i < kStoodInFor.size(); ++i) {
      if (stand_ins[i] != 0 && slot.is_for(kStoodInFor[i]) && *slot.place != stand_ins[i])
        visited.write_word(slot.place, stand_ins[i]);
    }
  });
}

// A slot that has anything else is still to be filled, or leads to another allocator.
bool divert(std::span<const Diversion> diversions, Entrance entrance) {
  size_t done = 0;
  while (done < diversions.size() && divert_export(diversions[done])) ++done;
  visit_slots(entrance, [&](const Slot& slot) {
    for (const Diversion& each : diversions.first(done)) {
      if (slot.is_for(each.name) && *slot.place == std::bit_cast<uint64_t>(*each.next))
        visited.write_word(slot.place, std::bit_cast<uint64_t>(each.stand_in));
    }
  });
  return done == diversions.size();
}

}  // namespace truestack::loader
