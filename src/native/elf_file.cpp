#include "native/elf_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "native/regular_file.h"

namespace truestack {
namespace {

struct Section {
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

std::string_view string_at(Elf* elf, size_t table, size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text == nullptr ? "" : text;
}

// Indexed by section number.
std::vector<Section> sections_of(Elf* elf) {
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  std::vector<Section> sections(1);
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf, handle)) != nullptr;) {
    Section& section = sections.emplace_back();
    if (gelf_getshdr(handle, &section.header) == nullptr) continue;
    section.name = string_at(elf, names, section.header.sh_name);
    section.handle = handle;
  }
  return sections;
}

GElf_Ehdr header_of(Elf* elf) {
  GElf_Ehdr header{};
  gelf_getehdr(elf, &header);
  return header;
}

std::string_view bytes_of(Elf* elf, const GElf_Phdr& segment) {
  const Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<int64_t>(segment.p_offset),
                                              segment.p_filesz, ELF_T_BYTE);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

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

template <typename T>
T load(std::string_view bytes, size_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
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

void add_functions(Elf* elf, const Section& table, std::vector<Candidate>& candidates) {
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
void add_labels(Elf* elf, const std::vector<Section>& sections, const Section& table,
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
std::map<uint64_t, std::string_view> imports_of(Elf* elf, const std::vector<Section>& sections) {
  std::map<uint64_t, std::string_view> imports;
  for (const Section& section : sections) {
    if (section.header.sh_type != SHT_RELA || section.header.sh_link >= sections.size()) continue;
    const Section& table = sections[section.header.sh_link];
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
void add_x86_stubs(Elf* elf, const std::vector<Section>& sections, Symbols& symbols) {
  constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";
  constexpr std::string_view kJump = "\xff\x25";
  const auto imports = imports_of(elf, sections);
  for (const Section& section : sections) {
    if (!section.name.starts_with(".plt")) continue;
    const std::string_view code = section.bytes();
    const size_t size = section.header.sh_entsize == 8 ? 8 : 16;
    for (size_t start = 0; start + size <= code.size(); start += size) {
      size_t at = start + (code.substr(start).starts_with(kEndBranch) ? kEndBranch.size() : 0);
      if (code[at] == '\xf2') ++at;  // the `bnd` prefix
      if (!code.substr(at).starts_with(kJump)) continue;
      const auto distance = static_cast<uint64_t>(int64_t{load<int32_t>(code, at + 2)});
      const auto import = imports.find(section.header.sh_addr + at + 6 + distance);
      if (import != imports.end())
        symbols.assign(section.header.sh_addr + start, size, std::string(import->second) + "@plt");
    }
  }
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

uint64_t ElfFile::inode() const {
  struct stat status{};
  return fstat(file_.get(), &status) == 0 ? status.st_ino : 0;
}

std::string ElfFile::read(uint64_t offset, size_t size) const {
  return read_part(file_, offset, size);
}

ElfFile::Contents ElfFile::section(std::string_view name) const {
  for (const Section& section : sections_of(elf_.get())) {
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
  return std::ranges::any_of(sections_of(elf_.get()), [](const Section& section) {
    return (section.name == ".debug_info" || section.name == ".zdebug_info") &&
           section.header.sh_type != SHT_NOBITS;
  });
}

std::optional<ElfFile> ElfFile::own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
  const auto* start = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (start == nullptr) return std::nullopt;
  const auto header = load<Elf64_Ehdr>({start, sizeof(Elf64_Ehdr)}, 0);
  return ElfFile({}, {start, start + header.e_shoff + size_t{header.e_shnum} * header.e_shentsize});
}

std::string ElfFile::build_id() const {
  for (const Section& section : sections_of(elf_.get())) {
    if (section.header.sh_type != SHT_NOTE) continue;
    if (std::string id = find_build_id(section.bytes()); !id.empty()) return id;
  }
  // An image that was read from a process has no sections.
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &header) != nullptr; ++i) {
    if (header.p_type != PT_NOTE) continue;
    if (std::string id = find_build_id(bytes_of(elf_.get(), header)); !id.empty()) return id;
  }
  return "";
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  const std::string_view bytes = section(".gnu_debuglink").bytes;
  if (bytes.empty()) return std::nullopt;
  const std::string_view name = bytes.substr(0, bytes.find('\0'));
  return DebugLink{std::string(name), load<uint32_t>(bytes, (name.size() / 4 + 1) * 4)};
}

uint32_t ElfFile::checksum() const {
  std::vector<Bytef> block(1U << 16U);
  uLong sum = 0;
  off_t offset = 0;
  for (ssize_t got = 0; (got = pread(file_.get(), block.data(), block.size(), offset)) > 0;
       offset += got)
    sum = crc32(sum, block.data(), static_cast<uInt>(got));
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
  for (const Section& section : sections_of(elf_.get())) {
    const GElf_Shdr& header = section.header;
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && header.sh_addr != 0)
      code.push_back({header.sh_offset, header.sh_size, header.sh_addr});
  }
  return code;
}

std::optional<uint64_t> ElfFile::find_symbol(std::string_view name) const {
  const std::vector<Section> sections = sections_of(elf_.get());
  for (const Section& table : sections) {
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
  const std::vector<Section> sections = sections_of(elf_.get());
  std::vector<Candidate> candidates;
  const bool is_object = header_of(elf_.get()).e_type == ET_REL;
  bool has_symtab = false;
  for (const Section& section : sections) {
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

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char c : bytes)
    hex += {kDigits[static_cast<uint8_t>(c) >> 4U], kDigits[static_cast<uint8_t>(c) & 0xFU]};
  return hex;
}

std::string find_build_id(std::string_view notes) {
  const auto padded = [](size_t size) { return (size + 3) / 4 * 4; };
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size();) {
    const auto note = load<Elf64_Nhdr>(notes, at);
    const size_t name = at + sizeof note;
    const size_t content = name + padded(note.n_namesz);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && notes.substr(name, 3) == "GNU")
      return to_hex(notes.substr(content, note.n_descsz));
    at = content + padded(note.n_descsz);
  }
  return "";
}

}  // namespace truestack
