#pragma once

// The sampled blocks that are alive. Nothing here takes a lock, and a slot never moves.

#include <array>
#include <atomic>
#include <optional>

#include "agent/timer/abi.h"

namespace truestack::memory {

// It is empty when it is all zeros.
class BlockTable {
 public:
  // `slots` is all zeros, and has room for so many levels.
  void use(uint64_t* slots, uint32_t levels);

  // Forgets all blocks.
  void clear();

  // All that most frees cost.
  bool may_have(const void* block) const {
    return counts_[place_of(block)].load(std::memory_order_relaxed) != 0;
  }

  // Gives its slot. Nothing if there is no room.
  std::optional<uint32_t> add(const void* block);

  // For a block that is about to be freed. It can't be found again, but keeps its slot until
  // `release`, or `restore` if it lives on after all.
  std::optional<uint32_t> claim(const void* block);
  void release(uint32_t slot);
  void restore(uint32_t slot);

 private:
  static constexpr size_t kCounts = 256 * 1024;

  // Neighbours in the heap share a count, so that few lines of the cache are needed.
  static size_t place_of(const void* block) {
    return (reinterpret_cast<uint64_t>(block) >> 8U) % kCounts;
  }

  void count(uint64_t address, int change);

  std::array<std::atomic<uint8_t>, kCounts> counts_;  // first, so that it has whole pages
  uint64_t* slots_;
  uint32_t levels_;
  std::atomic<uint32_t> levels_used_;
};

}  // namespace truestack::memory
