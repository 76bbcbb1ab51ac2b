#pragma once

// One recording of the heap in one process, and who is using its channel.

#include "agent/memory/block_table.h"
#include "agent/memory/countdown.h"
#include "agent/timer/sampling.h"

namespace truestack::memory {

enum class Phase : uint8_t { Off, On, Retiring, Closing };

// Every kind of fork gets it as all zeros, and so never looks for its parent's channel.
struct Session {
  BlockTable blocks;
  std::atomic<Phase> phase;
  std::atomic<uint32_t> users;
  uint32_t number;  // differs from those of earlier ones, and of the parent's
  uint64_t gap_bytes;
  int64_t recorder_pid;
  long seccomp_mode;
  timer::Channel channel;
  std::atomic<uint64_t> checked_era;  // in which the sandbox was last looked at
  std::atomic<uint32_t> unmappings;
  std::atomic<bool> has_mappings;
  std::atomic<int64_t> stalled_since_ns;  // 0 while the recorder keeps up
};

// It is there before any stand-in is.
extern constinit Session* session;
extern constinit timer::Interpreter own_python;
extern constinit std::atomic<bool> is_waiting_for_python;

// Without a system call, where the kernel offers that.
int64_t monotonic_ns();

// Keeps the channel mapped. What the thread allocates meanwhile, as in a signal's handler, is not
// counted, and it gets its errno back.
class Visit {
 public:
  Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  // False unless the session is on. It ends one whose time has come.
  bool may_go_on();

  // The last visit closes the channel.
  void retire(timer::Retirement cause);

 private:
  Uncounted uncounted_;
  int errno_;
  bool is_on_;
};

}  // namespace truestack::memory
