#include "native/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>

#include "native/elf/elf_sections.h"
#include "native/elf/regular_file.h"
#include "os/memory/view.h"

namespace truestack {
namespace {

std::string_view bytes_of(Elf* elf, const GElf_Phdr& segment) {
  const Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<int64_t>(segment.p_offset),
                                              segment.p_filesz, ELF_T_BYTE);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

}  // namespace

ElfFile::ElfFile(Descriptor file, std::vector<char> image)
    : file_(std::move(file)), image_(std::move(image)), elf_(nullptr, elf_end) {
  elf_version(EV_CURRENT);
  // Not mapped: a file that shrank meanwhile would kill us.
  elf_.reset(file_ ? elf_begin(file_.get(), ELF_C_READ, nullptr)
                   : elf_memory(image_.data(), image_.size()));
}

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  Descriptor descriptor = open_regular_file(path);
  if (!descriptor) return std::nullopt;
  return checked({std::move(descriptor), {}});
}

std::optional<ElfFile> ElfFile::from_image(std::vector<char> image) {
  return checked({{}, std::move(image)});
}

std::optional<ElfFile> ElfFile::checked(ElfFile file) {
  if (elf_kind(file.elf_.get()) != ELF_K_ELF) return std::nullopt;
  return file;
}

std::optional<ElfFile> ElfFile::duplicate() const {
  return checked({Descriptor(file_ ? fcntl(file_.get(), F_DUPFD_CLOEXEC, 0) : -1), image_});
}

uint16_t ElfFile::machine() const { return header_of(elf_.get()).e_machine; }

uint64_t ElfFile::entry() const { return header_of(elf_.get()).e_entry; }

uint64_t ElfFile::inode() const {
  struct stat status{};
  return fstat(file_.get(), &status) == 0 ? status.st_ino : 0;
}

std::string ElfFile::read(uint64_t offset, size_t size) const {
  return read_part(file_, offset, size);
}

ElfFile::Contents ElfFile::section(std::string_view name) const {
  for (const ElfSection& section : sections_of(elf_.get())) {
    if (section.name == name)
      return {section.bytes(), section.header.sh_addr, section.header.sh_offset};
  }
  return {};
}

ElfFile::Contents ElfFile::segment(uint32_t type) const {
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &header) != nullptr; ++i) {
    if (header.p_type == type)
      return {bytes_of(elf_.get(), header), header.p_vaddr, header.p_offset};
  }
  return {};
}

bool ElfFile::has_dwarf() const {
  return std::ranges::any_of(sections_of(elf_.get()), [](const ElfSection& section) {
    return (section.name == ".debug_info" || section.name == ".zdebug_info") &&
           section.header.sh_type != SHT_NOBITS;
  });
}

std::optional<ElfFile> ElfFile::own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
  const auto* start = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (start == nullptr) return std::nullopt;
  const auto header = View(start, sizeof(Elf64_Ehdr)).get<Elf64_Ehdr>(0);
  return ElfFile({}, {start, start + header.e_shoff + size_t{header.e_shnum} * header.e_shentsize});
}

std::string ElfFile::build_id() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_.get(), &id);
  return size > 0 ? to_hex({static_cast<const char*>(id), static_cast<size_t>(size)}) : "";
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_.get(), &checksum);
  return name == nullptr ? std::nullopt : std::optional(DebugLink{name, checksum});
}

uint32_t ElfFile::checksum() const {
  uLong sum = 0;
  std::string block;
  for (uint64_t at = 0; !(block = read(at, 1U << 16U)).empty(); at += block.size())
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(block.data()), block.size());
  return static_cast<uint32_t>(sum);
}

std::vector<ElfFile::Segment> ElfFile::loaded_segments() const {
  std::vector<Segment> segments;
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &header) != nullptr; ++i) {
    if (header.p_type == PT_LOAD)
      segments.push_back({header.p_offset, header.p_filesz, header.p_vaddr});
  }
  return segments;
}

std::vector<ElfFile::Segment> ElfFile::code_sections() const {
  std::vector<Segment> code;
  for (const ElfSection& section : sections_of(elf_.get())) {
    const GElf_Shdr& header = section.header;
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && header.sh_addr != 0)
      code.push_back({header.sh_offset, header.sh_size, header.sh_addr});
  }
  return code;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char c : bytes)
    hex += {kDigits[static_cast<uint8_t>(c) >> 4U], kDigits[static_cast<uint8_t>(c) & 0xFU]};
  return hex;
}

std::optional<ElfNote> take_note(std::string_view& notes) {
  const auto padded = [](size_t size) { return (size + 3) / 4 * 4; };
  const auto header = View(notes).get<Elf64_Nhdr>(0);
  const size_t content = sizeof header + padded(header.n_namesz);
  if (content + header.n_descsz > notes.size()) return std::nullopt;
  const ElfNote note{header.n_type, notes.substr(sizeof header, header.n_namesz),
                     notes.substr(content, header.n_descsz)};
  notes.remove_prefix(std::min(notes.size(), content + padded(header.n_descsz)));
  return note;
}

}  // namespace truestack
