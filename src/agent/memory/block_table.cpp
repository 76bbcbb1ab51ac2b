#include "agent/memory/block_table.h"

#include <sys/mman.h>

#include <bit>

#include "agent/timer/kernel.h"

namespace truestack::memory {
namespace {

using timer::kBeingFreed;
using timer::slots_in_levels;

constexpr uint32_t kBucketSlots = 8;  // a line of the cache

uint32_t bucket_of(uint64_t address, uint32_t level) {
  const size_t first = slots_in_levels(level);
  const size_t buckets = (slots_in_levels(level + 1) - first) / kBucketSlots;
  const uint64_t hash = ts_mix(ts_mix(level, address), 0);
  return static_cast<uint32_t>(first + (hash & (buckets - 1)) * kBucketSlots);
}

bool swap_if(uint64_t& slot, uint64_t expected, uint64_t value) {
  const std::atomic_ref content(slot);
  return content.load(std::memory_order_relaxed) == expected &&
         content.compare_exchange_strong(expected, value);
}

}  // namespace

void BlockTable::use(uint64_t* slots, uint32_t levels) {
  slots_ = slots;
  levels_ = levels;
  levels_used_ = 0;
}

void BlockTable::clear() {
  timer::call(SYS_madvise, counts_.data(), sizeof counts_, MADV_DONTNEED);
}

// A count that has reached its limit stays there.
void BlockTable::count(uint64_t address, int change) {
  std::atomic<uint8_t>& blocks = counts_[place_of(std::bit_cast<const void*>(address))];
  for (uint8_t old = blocks; old != UINT8_MAX && !blocks.compare_exchange_weak(
                                                     old, static_cast<uint8_t>(old + change));) {
  }
}

std::optional<uint32_t> BlockTable::add(const void* block) {
  const auto address = std::bit_cast<uint64_t>(block);
  for (uint32_t level = 0; level < levels_ && (address & kBeingFreed) == 0; ++level) {
    const uint32_t bucket = bucket_of(address, level);
    for (uint32_t slot = bucket; slot < bucket + kBucketSlots; ++slot) {
      if (!swap_if(slots_[slot], 0, address)) continue;
      for (uint32_t used = levels_used_;
           used <= level && !levels_used_.compare_exchange_weak(used, level + 1);) {
      }
      count(address, 1);
      return slot;
    }
  }
  return std::nullopt;
}

std::optional<uint32_t> BlockTable::claim(const void* block) {
  const auto address = std::bit_cast<uint64_t>(block);
  for (uint32_t level = 0; address != 0 && level < levels_used_; ++level) {
    const uint32_t bucket = bucket_of(address, level);
    for (uint32_t slot = bucket; slot < bucket + kBucketSlots; ++slot) {
      if (swap_if(slots_[slot], address, address | kBeingFreed)) return slot;
    }
  }
  return std::nullopt;
}

void BlockTable::release(uint32_t slot) { count(std::atomic_ref(slots_[slot]).exchange(0), -1); }
void BlockTable::restore(uint32_t slot) { std::atomic_ref(slots_[slot]) &= ~kBeingFreed; }

}  // namespace truestack::memory
