#pragma once

#include <vector>

#include "cpython/python_process.h"
#include "model/dump_frames.h"
#include "os/process/thread_activity.h"
#include "target/native_stacks.h"

namespace truestack {

// PF_FORKNOEXEC, among the kernel's flags of a process.
constexpr uint64_t kForkedWithoutExec = 0x40;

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
  uint64_t sleeps = 0;  // how often it had gone to sleep before it was read
};

// The futex, if the call is a wait on one; else null.
Address awaited_futex(const std::optional<BlockedCall>& call);

bool sleeps_on_gil(PythonProcess& python, const SeenThread& thread);

// The innermost call of a function in a stack. Null if there is none.
const FramePlace* find_call(const Stacks& stacks, const SeenStack& stack, std::string_view file_end,
                            std::string_view method);

}  // namespace truestack
