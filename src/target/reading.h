#pragma once

#include <optional>
#include <span>

#include "cpython/python_process.h"
#include "native/unwind/capture.h"
#include "os/process/thread_activity.h"

namespace truestack {

// One of an OS thread's thread states, with where its stack was last time.
struct Binding {
  PythonThread state;
  Footprint footprint;
};

// All that was seen of one OS thread at one moment. It owns nothing, and lasts until the next one.
struct Reading {
  std::span<const Binding> bindings;    // oldest interpreter first
  std::span<const ThreadStack> stacks;  // one for each binding
  RunState state = RunState::Running;
  std::optional<BlockedCall> call;
  Capture capture;  // for native frames; without registers, they are a gap
  std::string_view system_name;
};

// Visits what is shown of a stack, outermost first: its visible frames, and its markers by name.
template <typename OnFrame, typename OnMarker>
void visit_shown(const ThreadStack& stack, bool in_gc, OnFrame on_frame, OnMarker on_marker) {
  if (stack.is_truncated) on_marker(kTruncatedMarker);
  for (const PythonFrame& frame : stack.frames) {
    if (frame.is_visible()) on_frame(frame);
    if (in_gc && frame.address == stack.collecting_frame) {
      on_marker(kGcMarker);
      in_gc = false;
    }
  }
  if (stack.is_unsure || in_gc) on_marker(stack.is_unsure ? kUnsureMarker : kGcMarker);
}

}  // namespace truestack
