#pragma once

// The shape of every stand-in for an allocator. Most calls end in a jump to the next allocator, so
// all else is kept out of line.

#include "agent/memory/notes.h"

namespace truestack::memory {

template <typename Allocate>
[[gnu::noinline]] void* allocate_and_note(size_t size, Allocate allocate) {
  if (!is_due(size)) return allocate();
  void* block = nullptr;
  {
    const Uncounted uncounted;
    block = allocate();
  }
  return note_allocation(block, size);
}

template <typename Allocate>
[[gnu::always_inline]] inline void* watch_allocation(size_t size, Allocate allocate) {
  return runs_out(size) ? allocate_and_note(size, allocate) : allocate();
}

// If the product overflows, the allocation fails.
inline size_t bytes_of_array(size_t count, size_t size) {
  size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? 0 : bytes;
}

template <typename Free>
[[gnu::noinline]] void note_and_free(void* block, Free release) {
  note_free(block);
  release(block);
}

template <typename Free>
[[gnu::always_inline]] inline void watch_free(void* block, Free release) {
  if (sampled_blocks->may_have(block)) [[unlikely]]
    note_and_free(block, release);
  else
    release(block);
}

// With a size of 0, a null means that the block was freed.
template <typename Reallocate>
[[gnu::noinline]] void* reallocate_and_note(void* block, size_t size, Reallocate reallocate) {
  return watch_allocation(size, [&] {
    Reallocation old(block);
    void* moved = reallocate();
    if (moved == nullptr && size != 0) old.fail();
    return moved;
  });
}

// It counts as a free, and an allocation of the whole new size.
template <typename Reallocate>
[[gnu::always_inline]] inline void* watch_reallocation(void* block, size_t size,
                                                       Reallocate reallocate) {
  return sampled_blocks->may_have(block) ? reallocate_and_note(block, size, reallocate)
                                         : watch_allocation(size, reallocate);
}

}  // namespace truestack::memory
