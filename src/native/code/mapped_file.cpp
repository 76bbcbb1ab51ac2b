#include "native/code/mapped_file.h"

#include <elf.h>
#include <fmt/core.h>

#include <cstring>

namespace truestack {
namespace {

std::string path_of(const Mapping& mapping) {
  return std::string(without_deletion_mark(mapping.path));
}

std::optional<ElfFile> open_from_disk(const MappedFile& mapped, pid_t pid, const TargetRoot* root) {
  const Mapping& first = mapped.parts.front();
  if (!first.path.starts_with('/')) return std::nullopt;
  std::vector<std::string> places{path_of(first)};
  if (root != nullptr) places.insert(places.begin(), root->path() + places.front());
  if (pid != 0) {
    // This one is sure to be right, but needs privileges.
    places.insert(places.begin(),
                  fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, value_of(first.range.start),
                              value_of(first.range.end())));
    places.push_back(fmt::format("/proc/{}/exe", pid));
  }
  for (const std::string& place : places) {
    auto file = ElfFile::open(place);
    if (!file) continue;
    // Overlay file systems report other devices and inodes than they map, so content counts too.
    const std::string start = file->read(0, kPageBytes);
    const bool looks_same = !start.empty() && mapped.first_page.starts_with(start);
    const bool is_same = first.file_id.ends_with(fmt::format(" {} {}", file->inode(), first.path));
    if (looks_same || is_same || (pid == 0 && mapped.first_page.empty())) return file;
  }
  return std::nullopt;
}

// The headers and unwind tables are loaded, and the vDSO is there whole.
std::optional<ElfFile> rebuild_from_memory(const MappedFile& mapped, Memory& memory) {
  constexpr size_t kLargest = 128U << 20U;
  std::vector<char> image;
  for (const Mapping& part : mapped.parts) {
    if (part.writable || part.file_offset > kLargest || part.range.size > kLargest) continue;
    const size_t start = std::max(image.size(), part.file_offset);
    const size_t end = part.file_offset + part.range.size;
    if (end <= start) continue;
    image.resize(end);
    memory.read({part.range.start + (start - part.file_offset), end - start}, &image[start]);
  }
  Elf64_Ehdr header{};
  if (image.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, image.data(), sizeof header);
  if (mapped.parts.front().path.starts_with('/')) header.e_shoff = header.e_shnum = 0;
  std::memcpy(image.data(), &header, sizeof header);
  return ElfFile::from_image(std::move(image));
}

}  // namespace

void MappedFile::open(CodeLibrary& library, Memory& memory, pid_t pid,
                      const std::shared_ptr<const TargetRoot>& root) {
  is_opened = true;
  first_page = memory.bytes(first_page_range()).value_or("");
  if (!first_page.empty() && !first_page.starts_with(ELFMAG)) return;
  const Mapping& first = parts.front();
  const std::string& key = first.file_id.empty() ? first.path : first.file_id;
  binary = library.find(key, first_page);
  if (binary != nullptr) return;
  auto file = open_from_disk(*this, pid, root.get());
  if (file && first_page.empty()) {
    first_page = file->read(0, kPageBytes);
    first_page.resize(kPageBytes);
  }
  if (!file && !first_page.empty()) file = rebuild_from_memory(*this, memory);
  binary = &library.add(key, first_page, std::move(file), {.path = path_of(first), .root = root});
}

Address MappedFile::find_symbol(std::string_view name) const {
  const auto address = binary != nullptr ? binary->find_symbol(name) : std::nullopt;
  return address ? parts.front().range.start + (*address - binary->address_of(0)) : Address::Null;
}

}  // namespace truestack
