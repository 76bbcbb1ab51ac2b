#pragma once

#include <optional>
#include <span>

#include "cpython/python_process.h"
#include "native/unwind/capture.h"
#include "os/process/thread_activity.h"
#include "record/task_loops.h"
#include "record/timeline.h"

namespace truestack {

class NativeProcess;

// One of an OS thread's thread states, with where its stack was last time.
struct Binding {
  PythonThread state;
  Footprint footprint;
};

// All that an engine saw of one OS thread at one moment.
struct Reading {
  std::span<const Binding> bindings;    // oldest interpreter first
  std::span<const ThreadStack> stacks;  // one for each binding
  RunState state = RunState::Running;
  std::optional<BlockedCall> call;
  LoopFinder* loops = nullptr;      // the program's, if the sample is to name its callback and task
  NativeProcess* native = nullptr;  // the program's, if the sample is to have native frames
  Capture capture;                  // for those; without registers, they are a gap
};

// Nothing if the thread runs no Python code, unless native frames are wanted.
std::optional<Observation> describe(Session& session, PythonProcess& python,
                                    const Reading& reading);

WaitReason wait_reason(RunState state, const std::optional<BlockedCall>& call);

}  // namespace truestack
