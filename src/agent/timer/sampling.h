#pragma once

// How a thread sends its own stack. All of it is safe in a signal handler.

#include <ucontext.h>

#include "agent/timer/interpreter.h"

namespace truestack::timer {

struct Workspace;

// The memory of one recording in one process. A fork inherits none of it.
struct Channel {
  Header* header = nullptr;
  Workspace* workspaces = nullptr;  // one for each lane, and ready when they are all zeros
  uint32_t lane_count = 0;
  bool is_native = false;
  Shape shape;

  uint64_t* table() const { return reinterpret_cast<uint64_t*>(header + 1); }
};

size_t workspace_bytes();

struct Moment {
  int tid;
  uint32_t ticks;
  int64_t time_ns;
  ts_bindings& bindings;
  const mcontext_t& registers;
  bool may_run_python = true;
  bool is_attached = false;  // to the one state in its bindings, which nobody else can then free
  uint64_t era = 0;          // as for OwnMemory
};

// The use of a lane, if one is free.
class Lane {
 public:
  explicit Lane(const Channel& channel);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  explicit operator bool() const { return workspace_ != nullptr; }
  bool has_room_for(uint64_t size) const;

  // These are false if there was no room. A stack leaves `spare` bytes of it.
  bool send(const void* record, uint64_t size);
  bool send_stack(const Interpreter& python, const Moment& moment, uint64_t spare = 0);

 private:
  const Channel& channel_;
  Workspace* workspace_ = nullptr;
};

}  // namespace truestack::timer
