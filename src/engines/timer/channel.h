#pragma once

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
  // `memory` starts with a timer::Header, and must outlive this.
  AgentChannel(std::span<char> memory, bool is_native);

  pid_t own_pid() const { return header_.pid; }  // as the process sees it
  pid_t parent_pid() const { return header_.parent_pid; }

  // Nothing if it makes no sense.
  std::optional<Program::Heritage> heritage() const;

  // Gives all samples so far, oldest first. `memory` is the process's, and need not be readable.
  void drain(const Layout& layout, Memory& memory,
             const std::function<void(const OwnSample&)>& take);

  bool has_retired() const;
  uint64_t dropped() const;

  // Tells the agent to stop.
  void close();

 private:
  // Places in `words_`.
  struct Pending {
    uint64_t time_ns = 0;
    size_t event = 0;
    size_t capture = 0;
    size_t capture_bytes = 0;
  };

  void copy_lane(size_t lane);
  void sort_out(size_t first, const Layout& layout, Memory& memory);
  OwnSample decode(const Pending& pending);

  timer::Header& header_;
  std::span<char> rings_;
  size_t ring_bytes_;
  std::vector<uint64_t> read_;  // by lane
  Decoder decoder_;
  std::vector<uint64_t> words_;
  std::vector<Pending> pending_;
};

}  // namespace truestack
