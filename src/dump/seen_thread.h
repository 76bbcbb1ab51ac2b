#pragma once

#include <vector>

#include "cpython/thread_list.h"
#include "native/unwinder.h"
#include "os/thread_activity.h"
#include "profile/dump.h"

namespace truestack {

// Where a Python frame was when its thread was read.
struct FramePlace {
  Address frame{};
  Address code{};
  FrameId id{};

  bool operator==(const FramePlace&) const = default;
};

struct SeenStack {
  std::vector<DumpFrame> frames;   // outermost first
  std::vector<FramePlace> places;  // of its Python frames
  bool holds_gil = false;          // free-threaded: is attached
  bool wants_gil = false;
  bool is_unsure = false;

  bool operator==(const SeenStack&) const = default;
};

// A native frame, a gap or, if empty, the next Python frame.
using MergeStep = std::optional<NativeFrame>;

// One thread of a live process or of a core file.
struct SeenThread {
  pid_t tid = 0;
  pid_t namespace_tid = 0;
  std::string system_name;
  std::vector<PythonThread> states;  // oldest interpreter first
  RunState state = RunState::Running;
  std::optional<BlockedCall> call;
  SeenStack stack;
  std::vector<MergeStep> merge;  // empty if its native stack was not read
  bool was_read_running = false;
};

}  // namespace truestack
