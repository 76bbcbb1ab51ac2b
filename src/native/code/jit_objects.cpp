#include "native/code/jit_objects.h"

#include <elf.h>
#include <fmt/core.h>

namespace truestack {
namespace {

constexpr size_t kMostObjects = 100'000;
constexpr size_t kLargestObject = 64U << 20U;

struct ListEntry {
  Address next;
  Address previous;
  Range image;
};

}  // namespace

void JitObjects::catch_up() {
  bool has_changed = false;
  for (auto& [address, last_seen] : descriptors_) {
    const Descriptor now = memory_.read<Descriptor>(address).value_or(last_seen);
    has_changed = std::exchange(last_seen, now) != now || has_changed;
  }
  if (!has_changed) return;
  Objects objects;
  for (const auto& [address, descriptor] : descriptors_) read_list(descriptor.first, objects);
  objects_ = std::move(objects);
  by_address_ = {};
  for (const auto& [image, object] : objects_) {
    for (const ElfFile::Segment& code : object.code)
      by_address_.assign(code.address, code.size, object.binary);
  }
}

void JitObjects::read_list(Address first, Objects& objects) {
  for (Address address = first; address != Address::Null && objects.size() < kMostObjects;) {
    const auto entry = memory_.read<ListEntry>(address);
    if (!entry) return;
    const std::pair key(entry->image.start, entry->image.size);
    if (objects.contains(key)) return;
    const auto known = objects_.find(key);
    objects[key] = known != objects_.end() ? known->second : load(entry->image);
    address = entry->next;
  }
}

JitObjects::Object JitObjects::load(Range image) {
  if (image.size > kLargestObject || memory_.bytes({image.start, SELFMAG}) != ELFMAG) return {};
  std::vector<char> bytes(image.size);
  auto file = memory_.read(image, bytes.data()) ? ElfFile::from_image(bytes) : std::nullopt;
  if (!file) return {};
  Object object{.code = file->code_sections()};

  // Only the copy of the unwind table that was loaded has been relocated.
  const ElfFile::Contents table = file->section(".eh_frame");
  const Range loaded{Address{table.address}, table.bytes.size()};
  if (table.address != 0 &&
      Range{Address::Null, bytes.size()}.contains(Range{Address{table.file_offset}, loaded.size}))
    memory_.read(loaded, bytes.data() + table.file_offset);

  // Forked workers have the same objects.
  const std::string key =
      fmt::format("jit {}", std::hash<std::string_view>{}({bytes.data(), bytes.size()}));
  object.binary = library_.find(key, "");
  if (object.binary == nullptr) {
    object.binary =
        &library_.add(key, "", ElfFile::from_image(std::move(bytes)), {.kind = FrameKind::Jit});
  }
  return object;
}

Binary* JitObjects::find(Address address) const {
  Binary* const* binary = by_address_.find(value_of(address));
  return binary == nullptr ? nullptr : *binary;
}

}  // namespace truestack
