#include "os/memory/loaded_image.h"

#include <algorithm>
#include <cstring>

namespace truestack {
namespace {

constexpr size_t kMaxSegments = 128;
constexpr size_t kMaxDynamicEntries = 1024;
constexpr int kMaxHashChain = 1024;

// Empty if it can't be read.
template <typename T>
std::vector<T> read_array(Memory& memory, Address address, size_t count) {
  std::vector<T> items(count);
  if (!memory.read({address, count * sizeof(T)}, items.data())) return {};
  return items;
}

}  // namespace

std::vector<Elf64_Phdr> program_headers(Memory& memory, Address header) {
  const auto elf = memory.read<Elf64_Ehdr>(header);
  if (!elf || std::memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
      elf->e_ident[EI_CLASS] != ELFCLASS64 || elf->e_phnum > kMaxSegments)
    return {};
  return read_array<Elf64_Phdr>(memory, header + elf->e_phoff, elf->e_phnum);
}

std::optional<LoadedImage> LoadedImage::open(Memory& memory, Address header) {
  const std::vector<Elf64_Phdr> segments = program_headers(memory, header);
  const auto first = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  if (first == segments.end()) return std::nullopt;

  LoadedImage image(memory);
  image.bias_ = header + (first->p_offset - first->p_vaddr);
  for (const Elf64_Phdr& segment : segments) {
    const Range range{image.bias_ + segment.p_vaddr, segment.p_memsz};
    if (segment.p_type == PT_DYNAMIC && !image.read_dynamic_section(range)) return std::nullopt;
    if (segment.p_type != PT_LOAD) continue;
    ((segment.p_flags & PF_W) != 0 ? image.writable_ : image.constant_).push_back(range);
  }
  return image;
}

bool LoadedImage::read_dynamic_section(Range section) {
  const auto entries = read_array<Elf64_Dyn>(
      *memory_, section.start, std::min(section.size / sizeof(Elf64_Dyn), kMaxDynamicEntries));
  for (const Elf64_Dyn& entry : entries) {
    // glibc relocates these in place; musl leaves them relative.
    const uint64_t value = entry.d_un.d_ptr;
    const Address address = value < value_of(bias_) ? bias_ + value : Address{value};
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_SYMTAB) symbols_ = address;
    if (entry.d_tag == DT_STRTAB) strings_ = address;
    if (entry.d_tag == DT_GNU_HASH) gnu_hash_ = address;
    if (entry.d_tag == DT_HASH) sysv_hash_ = address;
  }
  return !entries.empty();
}

Address LoadedImage::find_symbol(std::string_view name) const {
  if (gnu_hash_ != Address::Null) return find_by_gnu_hash(name);
  return sysv_hash_ != Address::Null ? find_by_sysv_hash(name) : Address::Null;
}

Address LoadedImage::find_by_gnu_hash(std::string_view name) const {
  struct Header {
    uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const auto header = memory_->read<Header>(gnu_hash_);
  if (!header || header->buckets == 0) return Address::Null;
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<uint8_t>(c);

  const Address buckets =
      gnu_hash_ + sizeof(Header) + uint64_t{header->filter_words} * sizeof(uint64_t);
  uint32_t index = word(buckets, hash % header->buckets);
  for (int step = 0; index != 0 && index >= header->first_symbol && step < kMaxHashChain;
       ++step, ++index) {
    const uint32_t link = word(buckets, uint64_t{header->buckets} + index - header->first_symbol);
    const Address found = (link | 1U) == (hash | 1U) ? symbol_if_named(index, name) : Address::Null;
    const bool ends_chain = (link & 1U) != 0;
    if (found != Address::Null || ends_chain) return found;
  }
  return Address::Null;
}

Address LoadedImage::find_by_sysv_hash(std::string_view name) const {
  const uint32_t buckets = word(sysv_hash_, 0);
  if (buckets == 0) return Address::Null;
  uint32_t hash = 0;
  for (const char c : name) {
    hash = (hash << 4U) + static_cast<uint8_t>(c);
    hash = (hash ^ ((hash >> 24U) & 0xF0U)) & 0x0FFFFFFFU;
  }
  uint32_t index = word(sysv_hash_, 2ULL + hash % buckets);
  for (int step = 0; index != 0 && step < kMaxHashChain; ++step) {
    if (const Address found = symbol_if_named(index, name); found != Address::Null) return found;
    index = word(sysv_hash_, 2ULL + buckets + index);
  }
  return Address::Null;
}

Address LoadedImage::symbol_if_named(uint32_t index, std::string_view name) const {
  const auto symbol = memory_->read<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF) return Address::Null;
  const bool named =
      memory_->bytes({strings_ + symbol->st_name, name.size() + 1}) == std::string(name) + '\0';
  return named ? bias_ + symbol->st_value : Address::Null;
}

uint32_t LoadedImage::word(Address table, uint64_t index) const {
  return memory_->read<uint32_t>(table + index * sizeof(uint32_t)).value_or(0);
}

}  // namespace truestack
