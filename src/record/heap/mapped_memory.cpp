#include "record/heap/mapped_memory.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr uint64_t kChunkBytes = 1024 * 1024;
constexpr size_t kMostMappings = 65536;  // the kernel's usual limit

Address chunk_of(Address address) { return Address{value_of(address) / kChunkBytes * kChunkBytes}; }

// Empty if the kernel would refuse it.
Range in_whole_pages(Range range) {
  const size_t page_bytes = system_page_bytes();
  if (value_of(range.start) % page_bytes != 0) return {};
  return {range.start, (range.size + page_bytes - 1) / page_bytes * page_bytes};
}

}  // namespace

MappedMemory::Mappings::iterator MappedMemory::mapping_at(Address address) {
  const auto above = mappings_.upper_bound(address);
  const bool is_inside = above != mappings_.begin() && std::prev(above)->second.end > address;
  return is_inside ? std::prev(above) : mappings_.end();
}

void MappedMemory::shrink(const Mapped& mapped, Pile& pile, uint64_t bytes, HeapEvent event,
                          int64_t time_ns) {
  bytes_.at(mapped.is_shared ? 1 : 0) -= bytes;
  pile.shrink(ledger_, bytes, event, time_ns);
}

// The pages of a chunk that is cut in two are found again by the next survey.
void MappedMemory::split_at(Address address, int64_t time_ns) {
  const auto found = mapping_at(address);
  if (found == mappings_.end() || found->first == address) return;
  Mapped& lower = found->second;
  Mapped& upper = mappings_[address] = {std::exchange(lower.end, address), lower.is_shared};
  for (auto chunk = lower.chunks.lower_bound(chunk_of(address)); chunk != lower.chunks.end();) {
    auto taken = lower.chunks.extract(chunk++);
    if (taken.key() < address)
      shrink(lower, taken.mapped(), taken.mapped().bytes(), HeapEvent::Freed, time_ns);
    else
      upper.chunks.insert(std::move(taken));
  }
}

void MappedMemory::unmap(Range range, int64_t time_ns) {
  range = in_whole_pages(range);
  if (range.size == 0) return;
  split_at(range.start, time_ns);
  split_at(range.end(), time_ns);
  for (auto each = mappings_.lower_bound(range.start);
       each != mappings_.end() && each->first < range.end(); each = mappings_.erase(each)) {
    for (auto& [start, pile] : each->second.chunks)
      shrink(each->second, pile, pile.bytes(), HeapEvent::Freed, time_ns);
  }
}

// Allocators map a part of their own again to give its pages back, which the next survey shows.
void MappedMemory::map(Range range, bool is_shared, int64_t time_ns) {
  range = in_whole_pages(range);
  const auto around = mapping_at(range.start);
  if (around != mappings_.end() && around->second.end >= range.end() &&
      around->second.is_shared == is_shared)
    return;
  unmap(range, time_ns);
  if (range.size != 0 && mappings_.size() < kMostMappings)
    mappings_[range.start] = {range.end(), is_shared};
}

void MappedMemory::move(Range from, Range to, int64_t time_ns) {
  const auto old = mapping_at(from.start);
  const bool is_counted = old != mappings_.end();
  const bool is_shared = is_counted && old->second.is_shared;
  unmap(from, time_ns);
  is_counted ? map(to, is_shared, time_ns) : unmap(to, time_ns);
}

void MappedMemory::give_up(HeapEvent event, int64_t time_ns) {
  for (auto& [start, mapped] : std::exchange(mappings_, {})) {
    for (auto& [chunk, pile] : mapped.chunks) shrink(mapped, pile, pile.bytes(), event, time_ns);
  }
}

MappedMemory::Survey MappedMemory::survey(Residence& residence) const {
  Survey survey;
  for (const auto& [start, mapped] : mappings_) {
    Chunks chunks;
    const auto count = [&](Range run) {
      for (Address at = run.start; at < run.end();) {
        const Address end = std::min(run.end(), chunk_of(at) + kChunkBytes);
        chunks[chunk_of(at)] += end - at;
        at = end;
      }
    };
    if (residence.visit({start, mapped.end - start}, count)) survey[start] = std::move(chunks);
  }
  return survey;
}

void MappedMemory::take_losses(Mapped& mapped, const Chunks& seen, int64_t time_ns) {
  for (auto chunk = mapped.chunks.begin(); chunk != mapped.chunks.end();) {
    const auto found = seen.find(chunk->first);
    const uint64_t bytes = found == seen.end() ? 0 : found->second;
    Pile& pile = chunk->second;
    if (bytes < pile.bytes()) shrink(mapped, pile, pile.bytes() - bytes, HeapEvent::Freed, time_ns);
    chunk = bytes == 0 ? mapped.chunks.erase(chunk) : std::next(chunk);
  }
}

// What has gone comes first, or the two would make a peak that never was.
void MappedMemory::take(const Survey& survey, const SharedOrigin& at_work, int64_t time_ns) {
  for (const auto& [start, seen] : survey) {
    if (const auto found = mappings_.find(start); found != mappings_.end())
      take_losses(found->second, seen, time_ns);
  }
  for (const auto& [start, seen] : survey) {
    const auto found = mappings_.find(start);
    if (found == mappings_.end()) continue;
    for (const auto& [chunk, bytes] : seen) {
      Pile& pile = found->second.chunks[chunk];
      if (bytes <= pile.bytes()) continue;
      bytes_.at(found->second.is_shared ? 1 : 0) += bytes - pile.bytes();
      pile.grow(ledger_, at_work, bytes - pile.bytes(), time_ns);
    }
  }
}

}  // namespace truestack
