#pragma once

// The anonymous mappings of one program. Each counts for its resident pages, which belong to
// whoever was at work when they were first seen.

#include <map>

#include "os/memory/residence.h"
#include "record/heap/ledger.h"

namespace truestack {

class MappedMemory {
 public:
  using Chunks = std::map<Address, uint64_t>;  // their resident bytes
  using Survey = std::map<Address, Chunks>;    // by the start of their mapping

  explicit MappedMemory(HeapLedger& ledger) : ledger_(ledger) {}

  bool is_empty() const { return mappings_.empty(); }
  uint64_t private_bytes() const { return bytes_[0]; }
  uint64_t shared_bytes() const { return bytes_[1]; }

  void map(Range range, bool is_shared, int64_t time_ns);
  void unmap(Range range, int64_t time_ns);
  void move(Range from, Range to, int64_t time_ns);
  void give_up(HeapEvent event, int64_t time_ns);

  Survey survey(Residence& residence) const;
  void take(const Survey& survey, const SharedOrigin& at_work, int64_t time_ns);

 private:
  struct Mapped {
    Address end{};
    bool is_shared = false;
    std::map<Address, Pile> chunks;  // that have any resident page
  };
  using Mappings = std::map<Address, Mapped>;

  Mappings::iterator mapping_at(Address address);
  void split_at(Address address, int64_t time_ns);
  void take_losses(Mapped& mapped, const Chunks& seen, int64_t time_ns);
  void shrink(const Mapped& mapped, Pile& pile, uint64_t bytes, HeapEvent event, int64_t time_ns);

  HeapLedger& ledger_;
  Mappings mappings_;
  std::array<uint64_t, 2> bytes_{};  // by `is_shared`
};

}  // namespace truestack
