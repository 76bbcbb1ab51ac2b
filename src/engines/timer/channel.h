#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "agent/timer/abi.h"
#include "engines/decoder.h"
#include "target/program.h"

namespace truestack {

// One sample that a thread took of itself.
struct OwnSample {
  pid_t tid = 0;
  int64_t time_ns = 0;  // on the target's CLOCK_MONOTONIC, which may not be ours
  uint64_t ticks = 0;
  Reading reading;
};

// Reads the memory that the agent in one program writes. All of it is untrusted, and may change
// while it is read: a record is copied before it is checked.
class AgentChannel {
 public:
  using TakeChange = std::function<void(const timer::Change&, const Reading&)>;

  // `memory` has at least the header and the table, and must outlive this.
  AgentChannel(std::span<char> memory, const timer::Shape& shape);

  pid_t own_pid() const { return header_.pid; }  // as the process sees it
  pid_t parent_pid() const { return header_.parent_pid; }

  // Nothing if it makes no sense.
  std::optional<Program::Heritage> heritage() const;

  // Gives all samples so far, oldest first. `memory` is the process's, and need not be readable.
  void drain(const Layout& layout, Memory& memory,
             const std::function<void(const OwnSample&)>& take);

  // The same for the heap's channel. A change never comes before one that has led to it.
  void drain_changes(const Layout& layout, Memory& memory, const TakeChange& take);

  // The address of the block that has this slot of a change, or 0.
  uint64_t block_in(uint32_t slot) const;

  // A member of the header, as it is now.
  template <typename Value>
  Value read(Value timer::Header::* member) const {
    return std::atomic_ref(header_.*member).load();
  }

  bool has_retired() const { return read(&timer::Header::retirement) != timer::Retirement::None; }

  // Tells the agent to stop.
  void close();

 private:
  // Places in `words_`.
  struct Pending {
    uint64_t order = 0;
    size_t change = 0;
    size_t event = 0;  // 0 if there is none
    size_t capture = 0;
    size_t capture_bytes = 0;
  };

  void copy_lane(size_t lane);
  size_t sort_out(size_t first, const Layout& layout, Memory& memory, uint64_t next_change);
  void collect(const Layout& layout, Memory& memory);
  Reading decode(const Pending& pending);
  void renew_code();

  timer::Header& header_;
  std::span<uint64_t> table_;  // empty in the timer's channel
  std::span<char> rings_;
  size_t ring_bytes_;
  std::vector<uint64_t> read_;  // by lane
  Decoder decoder_;
  std::vector<uint64_t> words_;
  std::vector<Pending> pending_;
};

}  // namespace truestack
