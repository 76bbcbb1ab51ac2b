#pragma once

// Searches a target's heap for the small blocks that start with one word, a little at a time.
//
// It reads only pages that are in memory, and leaves those shared that are. Python's allocator
// keeps blocks of one size in each pool, so most pools are passed over after their header.

#include <optional>
#include <vector>

#include "os/memory/memory.h"

namespace truestack {

class BlockSearch {
 public:
  struct Sizes {
    size_t least = 0;
    size_t most = 0;
  };

  // `neighbour` is any small object, which tells what allocator is in use.
  BlockSearch(Memory& memory, Address first_word, Sizes sizes, Address neighbour);

  // From now on, looks only for blocks of this one's size.
  void keep_to_size_of(Address block);

  void begin();
  bool is_done() const { return mappings_.empty() && pages_.empty(); }

  // Appends what one step finds, which may also be a mere copy of the word. Returns its cost, in
  // units of a few microseconds.
  size_t advance(std::vector<Address>& found);

  // What this search has had to pass over.
  size_t swapped_bytes() const { return swapped_bytes_; }

 private:
  // struct pool_header, in Objects/obmalloc.c
  struct Pool {
    uint32_t used_blocks;
    uint32_t padding;
    Address free_block, next, previous;
    uint32_t arena, size_class, next_offset, last_offset;

    std::optional<size_t> block_bytes(size_t pool_bytes) const;
  };

  std::optional<size_t> size_in_pool(Address block, size_t pool_bytes);
  PageState state_of(Address page) const;
  void read(std::vector<Transfer>& transfers);
  void enter_window();
  void add_pages(Range range);
  void add_pools();
  void scan_pages(std::vector<Address>& found);

  Memory& memory_;
  Address first_word_;
  Sizes sizes_;
  size_t pool_bytes_ = 0;  // 0 for any other allocator

  std::vector<Range> mappings_;  // what is left of them
  Range window_;
  std::vector<PageState> states_;  // of the window
  std::vector<Address> pages_;     // in it, yet to be scanned
  size_t swapped_bytes_ = 0;
};

}  // namespace truestack
