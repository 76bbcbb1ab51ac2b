#pragma once

// What a thread does at its tick. All of it is safe in a signal handler.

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
};

size_t workspace_bytes();

struct Interruption {
  int tid;
  uint32_t ticks;
  int64_t time_ns;
  ts_bindings& bindings;
  const ucontext_t& context;
};

// Walks this thread into a lane. False if there was no room.
bool send_sample(const Channel& channel, const Interpreter& python, const Interruption& moment);

}  // namespace truestack::timer
