#pragma once

// Turns what happens to single blocks into few changes. All that happens within a slot of time is
// summed by its origin, and what comes and goes within it is only `Passing`. A slot is cut in two
// at a peak, so that the peak stays a moment of the stream. Times are from the start.

#include <functional>
#include <memory>
#include <vector>

#include "record/ids/native_namer.h"

namespace truestack {

struct HeapOrigin {
  Held<ThreadId> thread;
  Held<StackId> python_stack;
  std::shared_ptr<MergedStack> stack;
  bool is_from_books = false;  // so its bytes are `Found`, and make no peak
};

using SharedOrigin = std::shared_ptr<const HeapOrigin>;

// Bytes that came at one moment.
struct Lot {
  SharedOrigin origin;
  uint64_t alive = 0;
  bool is_estimate = false;  // of one sampled block

  // These are the ledger's.
  std::optional<int64_t> born_ns;  // once it has been written
  uint64_t passed = 0;             // taken back before that
};

class HeapLedger {
 public:
  // The change lacks its ids.
  using Writer = std::function<void(const HeapChange&, const HeapOrigin&)>;

  explicit HeapLedger(Writer writer) : writer_(std::move(writer)) {}

  std::shared_ptr<Lot> add(SharedOrigin origin, uint64_t bytes, bool is_estimate, int64_t time_ns);

  // As `Freed` or `Left`, and not at an earlier time than they were added.
  void take_back(const std::shared_ptr<Lot>& lot, uint64_t bytes, HeapEvent event, int64_t time_ns);

  void touch(SharedOrigin origin, uint64_t bytes, int64_t time_ns);

  // Ends the slot. Nothing that comes later is written with an earlier time.
  void write(int64_t time_ns);
  uint64_t slot() const { return slot_; }

 private:
  struct Entry {
    int64_t time_ns;
    std::shared_ptr<Lot> lot;
    uint64_t bytes;
    HeapEvent event;
  };

  size_t end_of_peak();
  void write_part(std::span<const Entry> entries);

  Writer writer_;
  std::vector<Entry> entries_;
  uint64_t slot_ = 0;
  int64_t written_ns_ = 0;
  uint64_t alive_ = 0;  // without the books', like the next
  uint64_t highest_ = 0;
};

// An amount that rises and falls. What came last goes first.
class Pile {
 public:
  uint64_t bytes() const { return bytes_; }

  void grow(HeapLedger& ledger, SharedOrigin origin, uint64_t bytes, int64_t time_ns);
  void shrink(HeapLedger& ledger, uint64_t bytes, HeapEvent event, int64_t time_ns);

 private:
  std::vector<std::shared_ptr<Lot>> lots_;
  uint64_t bytes_ = 0;
};

}  // namespace truestack
