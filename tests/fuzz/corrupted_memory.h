#pragma once

#include <set>
#include <vector>

#include "os/memory/memory.h"

namespace truestack {

// One corrupted word. A fuzzer's input is a few of these, and any bytes are a valid one.
struct Edit {
  enum class Kind : uint8_t {
    Set,
    SetByte,
    SetHalf,
    FlipBit,
    Add,        // a small number, or as many words
    NearPower,  // of two, or its negative
    CopyWord,   // from another place that is read
    PointAt,    // the start of another read, which makes cycles and objects of the wrong type
    Fail,       // every read that has the word
    Count
  };
  // Of the reads that have the word, for memory that changes while it is read.
  enum class When : uint8_t { Always, From, Until, Alternating, Count };

  uint16_t read;  // in the trace
  uint16_t word;  // in that read
  uint8_t kind;
  uint8_t when;
  int16_t other_read;  // from `read`
  uint64_t value;
};

// What a walker reads from sound memory. Edits are aimed by it, since the rest matters to no one.
// A read is listed several times if it is long, so that its words get their share.
using Trace = std::vector<Range>;

class CorruptedMemory final : public Memory {
 public:
  // Corrupts nothing, and adds each new read to `trace`.
  CorruptedMemory(Memory& sound, Trace& trace) : sound_(sound), trace_(&trace) {}
  CorruptedMemory(Memory& sound, const Trace& trace, std::span<const Edit> edits);

  void read_all(std::span<Transfer> transfers) override;
  std::vector<Range> heap_mappings() override { return sound_.heap_mappings(); }
  void end_trace() { trace_ = nullptr; }

 private:
  struct Patch {
    Address address;
    std::optional<uint64_t> value;  // nothing to fail
    Edit::When when;
    unsigned turn;
    unsigned reads = 0;

    bool take_turn();
  };

  std::optional<uint64_t> value_for(const Edit& edit, Address address, Range other);
  void note(Range range);

  Memory& sound_;
  Trace* trace_ = nullptr;
  std::set<std::pair<Address, size_t>> noted_;
  std::vector<Patch> patches_;
};

}  // namespace truestack
