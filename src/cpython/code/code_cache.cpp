#include "cpython/code/code_cache.h"

#include <algorithm>

#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr size_t kMaxCacheBytes = 16 * 1024 * 1024;
constexpr uint64_t kMaxUnits = 4 * 1024 * 1024;
constexpr size_t kMaxReusedAddresses = 16 * 1024;
constexpr size_t kMaxEvidenceBytes = 256;
constexpr uint32_t kMaxBytecodeCopies = 64 * 1024;

// The end of a path says more than its start.
Content as_evidence(const Content& content) {
  const size_t skipped = content.raw.size() - std::min(content.raw.size(), kMaxEvidenceBytes);
  return {.raw_at = content.raw_at + skipped, .raw = content.raw.substr(skipped)};
}

size_t bytes_of(const CodeCache::Entry& entry) {
  return sizeof entry + entry.evidence.size() * kMaxEvidenceBytes + entry.code.memory_bytes();
}

}  // namespace

void CodeCache::begin_sample() {
  ++sample_;
  now_ns_ = now_ns();
  last_used_ = nullptr;
  replaced_.clear();
  if (reused_.size() > kMaxReusedAddresses) reused_.clear();
  if (bytes_ > kMaxCacheBytes) {
    entries_.clear();
    bytes_ = 0;
  }
}

CodeCache::Entry* CodeCache::get(Address address) {
  if (address == Address::Null) return nullptr;
  if (last_used_ != nullptr && last_used_->address == address && !last_used_->is_replaced)
    return last_used_;
  if (const auto known = entries_.find(address); known != entries_.end())
    return last_used_ = known->second.get();
  // Within one sample too, the target must not decide how much memory we use.
  auto entry = bytes_ > 4 * kMaxCacheBytes ? nullptr : load(address);
  if (!entry) return nullptr;
  bytes_ += bytes_of(*entry);
  return (entries_[address] = std::move(entry)).get();
}

std::optional<CodeCache::Header> CodeCache::parse_header(View object) {
  if (!object || !objects_.is_code_type(object.pointer(layout_.object_type))) return std::nullopt;
  if (looks_freed(layout_, object.get<uint64_t>(0))) return std::nullopt;
  const auto slots = [&](int32_t field) {
    return object.get<uint32_t>(field) * static_cast<uint32_t>(kPointerSize);
  };
  return Header{
      .name = object.pointer(layout_.code_name),
      .file = object.pointer(layout_.code_file),
      .lines = object.pointer(layout_.code_lines),
      .bytes = object.pointer(layout_.code_bytes),
      .units = layout_.heap_frames ? 0 : object.get<uint64_t>(layout_.object_size),
      .first_line = object.get<int32_t>(layout_.code_first_line),
      .first_traceable = object.get<int32_t>(layout_.code_first_traceable),
      .version = object.get<uint32_t>(layout_.code_version),
      .frame_bytes = layout_.code_frame_slots != kAbsent
                         ? slots(layout_.code_frame_slots)
                         : static_cast<uint32_t>(layout_.frame_size) +
                               slots(layout_.code_local_slots) + slots(layout_.code_stack_slots),
  };
}

std::optional<CodeCache::Header> CodeCache::read_header(Address address) {
  scratch_.clear();
  return parse_header(scratch_.load(memory_, {address, layout_.code_size}));
}

std::unique_ptr<CodeCache::Entry> CodeCache::load(Address address) {
  const auto header = read_header(address);
  if (!header || header->units > kMaxUnits) return nullptr;
  const auto name = objects_.string(header->name);
  const auto file = objects_.string(header->file);
  const auto lines = objects_.bytes(header->lines);
  std::optional<std::string> bytecode;
  if (!layout_.heap_frames) {
    bytecode = memory_.bytes({address + layout_.code_instructions, 2 * header->units});
  } else if (auto content = objects_.bytes(header->bytes)) {
    bytecode = std::move(content->text);
  }
  if (!name || !file || !lines || !bytecode) return nullptr;

  // It may have died while we read its parts.
  if (read_header(address) != header) return nullptr;
  auto entry = std::make_unique<Entry>(
      Entry{address, *header,
            Code(layout_, name->text, file->text, header->first_line, lines->text, *bytecode)});
  if (header->version == 0)
    entry->evidence = {as_evidence(*name), as_evidence(*file), as_evidence(*lines)};
  entry->loaded_ns = now_ns_;
  entry->verified_in = entry->loaded_in = sample_;
  return entry;
}

void CodeCache::verify(std::span<Entry* const> entries) {
  unverified_.clear();
  ranges_.clear();
  for (Entry* entry : entries) {
    if (std::exchange(entry->verified_in, sample_) == sample_) continue;
    entry->verified_ns = now_ns_;
    unverified_.push_back(entry);
    ranges_.push_back({entry->address, layout_.code_size});
    for (const Content& content : entry->evidence)
      ranges_.push_back({content.raw_at, content.raw.size()});
  }
  if (unverified_.empty()) return;
  scratch_.clear();
  scratch_.plan_merged(ranges_);
  scratch_.fetch(memory_);
  for (Entry* entry : unverified_) {
    if (still_matches(*entry)) continue;
    entry->is_replaced = true;
    reused_.insert(entry->address);
    bytes_ -= bytes_of(*entry);
    replaced_.push_back(std::move(entries_.extract(entry->address).mapped()));
  }
}

bool CodeCache::still_matches(const Entry& entry) {
  return parse_header(scratch_.find({entry.address, layout_.code_size})) == entry.header &&
         std::ranges::all_of(entry.evidence, [&](const Content& content) {
           return scratch_.find({content.raw_at, content.raw.size()}).bytes() == content.raw;
         });
}

Address CodeCache::bytecode_copy(Entry& entry, uint32_t index, Address position) {
  if (index >= kMaxBytecodeCopies) return Address::Null;
  const auto fits = [&](Address start) {
    return Range{start, 2 * entry.code.unit_count()}.contains(position);
  };
  std::vector<Address>& known = entry.bytecode_copies;
  if (index < known.size() && fits(known[index])) return known[index];
  const Address copies = memory_.pointer(entry.address + layout_.code_bytecode_copies);
  const Address start =
      memory_.pointer(copies + layout_.bytecode_copies_entries + index * kPointerSize);
  // A torn frame's index must not make the list grow.
  if (!fits(start)) return start;
  if (index >= known.size()) known.resize(index + 1);
  return known[index] = start;
}

}  // namespace truestack
