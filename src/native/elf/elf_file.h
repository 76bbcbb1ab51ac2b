#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "native/elf/range_map.h"
#include "os/io/descriptor.h"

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

  // Of a section or segment. The bytes last as long as the file.
  struct Contents {
    std::string_view bytes;
    uint64_t address = 0;
    uint64_t file_offset = 0;
  };

  static std::optional<ElfFile> open(const std::string& path);
  static std::optional<ElfFile> from_image(std::vector<char> image);

  // The vDSO of the running kernel.
  static std::optional<ElfFile> own_vdso();

  // For use by another thread.
  std::optional<ElfFile> duplicate() const;

  Elf* handle() const { return elf_.get(); }
  uint16_t machine() const;
  uint64_t entry() const;
  uint64_t inode() const;
  std::string read(uint64_t offset, size_t size) const;  // only from a file on disk

  // The first one; empty if there is none.
  Contents section(std::string_view name) const;
  Contents segment(uint32_t type) const;

  bool has_dwarf() const;
  std::string build_id() const;  // in hex; empty if it has none
  std::optional<DebugLink> debug_link() const;
  uint32_t checksum() const;  // as a debug link states it
  std::vector<Segment> loaded_segments() const;
  std::vector<Segment> code_sections() const;

  // The address of a function or variable that .dynsym or .symtab defines.
  std::optional<uint64_t> find_symbol(std::string_view name) const;

  // Adds the functions of .symtab and .dynsym, each over exactly its own bytes, and the stubs of
  // the x86-64 PLT. False if there is no .symtab, so that only exports got names.
  bool add_symbols_to(Symbols& symbols) const;

 private:
  ElfFile(Descriptor file, std::vector<char> image);
  static std::optional<ElfFile> checked(ElfFile file);

  Descriptor file_;
  std::vector<char> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

std::string to_hex(std::string_view bytes);

struct ElfNote {
  uint32_t type;
  std::string_view owner;
  std::string_view content;
};

// Removes the first of `notes`, which are in our own byte order. Nothing unless it is whole.
std::optional<ElfNote> take_note(std::string_view& notes);

}  // namespace truestack
