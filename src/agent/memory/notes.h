#pragma once

// What the stand-ins for allocators call. None of it allocates, takes a lock or changes errno.

#include "agent/memory/block_table.h"
#include "agent/memory/countdown.h"

namespace truestack::memory {

// It is there before any stand-in is.
extern constinit BlockTable* sampled_blocks;

// Follows `runs_out`. Whether the block is to be sampled.
bool is_due(size_t size);

// Returns the block, which may be null.
void* note_allocation(void* block, size_t size);

// Before the allocator gets a block that `sampled_blocks` may have.
void note_free(const void* block);

// The same for a block that may live on, because its reallocation fails.
class Reallocation {
 public:
  explicit Reallocation(const void* block);
  Reallocation(const Reallocation&) = delete;
  Reallocation& operator=(const Reallocation&) = delete;
  ~Reallocation();

  void fail() { has_failed_ = true; }

 private:
  std::optional<uint32_t> slot_;
  uint32_t session_ = 0;
  bool has_failed_ = false;
};

// After a mapping is made or moved, and before it goes.
void note_mapping(const timer::Change& change);

// Call it now and then while Python starts.
void look_for_python();

}  // namespace truestack::memory
