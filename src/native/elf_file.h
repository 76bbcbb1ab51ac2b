#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "native/range_map.h"
#include "os/descriptor.h"

struct Elf;

namespace truestack {

// An ELF file. Whatever is damaged in it reads as absent.
class ElfFile {
 public:
  struct Segment {
    uint64_t file_offset;
    uint64_t size;
    uint64_t address;
  };

  struct DebugLink {
    std::string name;
    uint32_t checksum;
  };

  static std::optional<ElfFile> open(const std::string& path);

  // The vDSO of the running kernel.
  static std::optional<ElfFile> own_vdso();

  std::string build_id() const;  // in hex; empty if it has none
  std::optional<DebugLink> debug_link() const;
  uint32_t checksum() const;  // as a debug link states it
  std::vector<Segment> loaded_segments() const;

  // Adds the functions of .symtab and .dynsym, each over exactly its own bytes, and the stubs of
  // the x86-64 PLT. False if there is no .symtab, so that only exports got names.
  bool add_symbols_to(Symbols& symbols) const;

 private:
  ElfFile(Descriptor file, std::vector<char> image);

  Descriptor file_;
  std::vector<char> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

std::string to_hex(std::string_view bytes);

// In hex, from ELF notes in our own byte order; empty if there is none.
std::string find_build_id(std::string_view notes);

}  // namespace truestack
