#pragma once

// A plain Lock doesn't record who took it, so its holder is inferred from the threads' frames.

#include <map>

#include "dump/seen_thread.h"
#include "dump/waits/lock_calls.h"

namespace truestack {

// What suggests that a thread holds a lock, weakest first.
enum class Evidence : uint8_t {
  None,
  Acquired,     // it has called acquire, and no release is in sight
  WillRelease,  // it calls release next, whoever acquired
  Inside,       // it is in a with block, or between an acquire and a release
};

using Claims = std::map<Address, Evidence>;  // by lock

class ClaimFinder {
 public:
  ClaimFinder(Heap& heap, std::string_view python_version)
      : heap_(heap), opcodes_(python_version) {}

  Claims claims_of(const SeenThread& thread);

 private:
  void add_frame(const FrameValues& frame, Claims& claims, int depth);
  void add_with_blocks(const FrameValues& frame, Claims& claims, int depth);
  void add_calls(const FrameValues& frame, Claims& claims);
  std::vector<Address> locks_released_by(Address callable, Address self);
  std::vector<Address> locks_behind(Address receiver);

  Heap& heap_;
  OpcodeNames opcodes_;
  std::map<std::pair<Address, Address>, std::vector<Address>> released_;
};

}  // namespace truestack
