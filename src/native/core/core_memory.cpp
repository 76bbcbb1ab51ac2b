#include "native/core/core_memory.h"

#include <elf.h>

#include <algorithm>
#include <utility>

#include "native/elf/regular_file.h"
#include "os/memory/loaded_image.h"

namespace truestack {
namespace {

// `items` ascend. Null if none holds the address.
template <typename Item>
const Item* find_holder(const std::vector<Item>& items, Address address) {
  const auto after = std::ranges::upper_bound(items, address, {},
                                              [](const Item& each) { return each.range.start; });
  return after != items.begin() && std::prev(after)->range.contains(address) ? &*std::prev(after)
                                                                             : nullptr;
}

}  // namespace

CoreMemory::CoreMemory(const CoreFile& core, const std::vector<std::string>& places) : core_(core) {
  for (const Mapping& mapping : core.mapped_files()) {
    if (mapping.file_offset == 0 && !binaries_.contains(mapping.file_id))
      add_binary(mapping, places);
  }
  for (Mapping mapping : core.mapped_files()) {
    const auto binary = binaries_.find(mapping.file_id);
    if (binary == binaries_.end()) continue;
    mapping.path = binary->second.path;
    mappings_.push_back(std::move(mapping));
  }
  settle_permissions();
}

// A core has the first page of every ELF file, unless coredump_filter says otherwise.
void CoreMemory::add_binary(const Mapping& header, const std::vector<std::string>& places) {
  const auto first_page = bytes({header.range.start, kPageBytes});
  if (first_page && !first_page->starts_with(ELFMAG)) return;
  CoreBinary binary = find_core_binary(header.path, first_page.value_or(""), places);
  if (first_page || read_part(binary.file, 0, SELFMAG) == ELFMAG)
    binaries_.emplace(header.file_id, std::move(binary));
}

// gdb has no segment at all for the pages that it leaves out, so a file's own headers are asked.
void CoreMemory::settle_permissions() {
  std::vector<Elf64_Phdr> parts;
  std::string file_id;
  Address start{};
  for (Mapping& mapping : mappings_) {
    if (std::exchange(file_id, mapping.file_id) != mapping.file_id || mapping.file_offset == 0) {
      start = mapping.range.start;
      parts = program_headers(*this, start);
      std::erase_if(parts, [](const Elf64_Phdr& part) { return part.p_type != PT_LOAD; });
    }
    for (const Elf64_Phdr& part : parts) {
      const Range range{start + (part.p_vaddr - parts[0].p_vaddr + parts[0].p_offset),
                        part.p_memsz};
      if (!range.contains(mapping.range.start) && !mapping.range.contains(range.start)) continue;
      mapping.executable = mapping.executable || (part.p_flags & PF_X) != 0;
      mapping.writable = mapping.writable || (part.p_flags & PF_W) != 0;
    }
  }
}

void CoreMemory::read_all(std::span<Transfer> transfers) {
  for (Transfer& transfer : transfers) {
    size_t done = 0;
    for (size_t got = 1; done < transfer.from.size && got != 0; done += got) {
      got = read_some({transfer.from.start + done, transfer.from.size - done},
                      static_cast<char*>(transfer.to) + done);
    }
    transfer.done = done == transfer.from.size;
  }
}

std::vector<Range> CoreMemory::heap_mappings() {
  std::vector<Range> ranges;
  for (const CoreFile::Segment& segment : core_.segments()) {
    if (segment.writable && find_holder(core_.mapped_files(), segment.range.start) == nullptr)
      ranges.push_back({segment.range.start, segment.saved_bytes / kPageBytes * kPageBytes});
  }
  return ranges;
}

size_t CoreMemory::read_some(Range from, char* to) {
  const CoreFile::Segment* segment = find_holder(core_.segments(), from.start);
  if (const uint64_t offset = segment == nullptr ? 0 : from.start - segment->range.start;
      segment != nullptr && offset < segment->saved_bytes) {
    const size_t size = std::min(from.size, segment->saved_bytes - offset);
    return core_.read(segment->file_offset + offset, to, size) ? size : 0;
  }
  const Mapping* mapping = find_holder(mappings_, from.start);
  if (mapping == nullptr) return 0;
  const uint64_t offset = from.start - mapping->range.start;
  const ssize_t got = pread(binaries_.at(mapping->file_id).file.get(), to,
                            std::min(from.size, mapping->range.size - offset),
                            static_cast<off_t>(mapping->file_offset + offset));
  return static_cast<size_t>(std::max<ssize_t>(got, 0));
}

}  // namespace truestack
