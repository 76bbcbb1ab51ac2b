#pragma once

// Finds who has touched the pages by which a program has grown. New blocks are nearly always
// written at once, so those that are still alive get as much as they explain. The rest goes to the
// line that is at work. Times are from the start.

#include "record/heap/ledger.h"

namespace truestack {

class Growth {
 public:
  explicit Growth(HeapLedger& ledger) : ledger_(ledger) {}

  void note_block(const std::shared_ptr<Lot>& lot, int64_t time_ns);

  // Call it at each look, also if the program has not grown.
  void add(uint64_t bytes, const SharedOrigin& at_work, int64_t time_ns, bool is_last = false);

 private:
  struct NewBlock {
    std::shared_ptr<Lot> lot;
    uint64_t untouched;
    int64_t new_until_ns;
  };

  void share_among_blocks(int64_t time_ns);

  HeapLedger& ledger_;
  std::vector<NewBlock> blocks_;
  uint64_t waiting_ = 0;  // too little to have had a sample for sure
  int64_t waiting_since_ns_ = 0;
};

}  // namespace truestack
