#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/quantity.h"
#include "cpython/code/code.h"
#include "cpython/objects/objects.h"

namespace truestack {

// The code objects of one process, by address. An address is reused within a millisecond of its
// object's death, so an entry means nothing until it has been verified for the sample at hand.
class CodeCache {
 public:
  // The parts of a code object that never change.
  struct Header {
    Address name{}, file{}, lines{}, bytes{};
    uint64_t units = 0;
    int32_t first_line = 0;
    int32_t first_traceable = 0;  // until this unit a frame is still being set up
    uint32_t version = 0;
    uint32_t frame_bytes = 0;

    bool operator==(const Header&) const = default;
  };

  struct Entry {
    Address address;
    Header header;
    Code code;
    // Before 3.12 nothing numbers code objects, and a successor's strings get the same addresses
    // too. Only their content tells the two apart.
    std::vector<Content> evidence;
    int64_t loaded_ns = 0;
    uint64_t verified_in = 0;
    bool is_replaced = false;
    uint64_t loaded_in = 0;
    int64_t verified_ns = 0;
    std::vector<Address> bytecode_copies;  // free-threaded: by the index in a frame
  };

  CodeCache(const Layout& layout, Memory& memory, Objects& objects)
      : layout_(layout), memory_(memory), objects_(objects) {}

  // Ends the life of all entries that were handed out, and of their verification.
  void begin_sample();

  // Loads it if it is new. Null if there is no code object there.
  Entry* get(Address address);

  // Of what is there now, without the cache.
  std::optional<Header> read_header(Address address);

  // Checks with one read that these still describe what is at their address. Those that don't
  // become `is_replaced`, and the next `get` loads the successor.
  void verify(std::span<Entry* const> entries);

  // Code that has lived long, and was alive a moment ago, is unlikely to be dying just now.
  bool is_old(const Entry& entry) const {
    return now_ns_ - entry.loaded_ns > kYouthNs && now_ns_ - entry.verified_ns < 5 * kMillisecond;
  }

  // So lately that a successor can hardly have been compiled and called since.
  bool was_just_verified(const Entry& entry) const {
    return now_ns_ - entry.verified_ns < 50 * kMicrosecond;
  }

  // Whether other code may have been at its address when the frames were copied. `is_late` says
  // that there has been time to compile and call this one since.
  bool may_be_successor(const Entry& entry, bool is_late) const {
    return reused_.contains(entry.address) ? is_late || entry.loaded_in == sample_
                                           : is_late && now_ns_ - entry.loaded_ns <= kYouthNs;
  }

  // Where a thread's own copy of the bytecode starts, given a position in it. Null if not known.
  Address bytecode_copy(Entry& entry, uint32_t index, Address position);

 private:
  static constexpr int64_t kYouthNs = 100 * kMillisecond;

  std::optional<Header> parse_header(View object);
  std::unique_ptr<Entry> load(Address address);
  bool still_matches(const Entry& entry);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  std::unordered_map<Address, std::unique_ptr<Entry>> entries_;
  std::vector<std::unique_ptr<Entry>> replaced_;
  std::unordered_set<Address> reused_;
  size_t bytes_ = 0;
  uint64_t sample_ = 1;
  int64_t now_ns_ = 0;
  Entry* last_used_ = nullptr;
  Snapshot scratch_;
  std::vector<Range> ranges_;
  std::vector<Entry*> unverified_;
};

}  // namespace truestack
