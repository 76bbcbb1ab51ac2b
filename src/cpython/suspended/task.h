#pragma once

// A task of any library: asyncio's, Trio's, or a greenlet.

#include <sys/types.h>

#include <optional>
#include <vector>

#include "cpython/code/code.h"
#include "os/memory/address.h"

namespace truestack {

constexpr std::string_view kOpaqueCoroutineMarker = "[opaque coroutine]";  // Cython's, or a proxy

enum class TaskKind : uint8_t { Asyncio, Trio, Greenlet };

enum class TaskState : uint8_t {
  Finished,  // or not a task at all
  Waiting,
  Ready,  // for its turn on the loop. A greenlet doesn't say, and is Waiting
  Running,
};

// Lasts until its reader's next batch.
struct TaskFrame {
  Code* code = nullptr;  // null for a marker
  int32_t unit = -1;
  Address address{};  // of the frame in the target
  std::string_view marker;

  std::string_view name() const { return code != nullptr ? code->name() : marker; }
  uint64_t function_key() const {
    return code != nullptr ? code->function_key() : std::hash<std::string_view>()(marker);
  }

  // As Code::intern_frame.
  FrameId intern(Stacks& stacks, bool with_instruction, uint32_t edition = 0) const {
    return code != nullptr ? code->intern_frame(stacks, unit, with_instruction, edition)
                           : stacks.marker(marker);
  }
};

struct AsyncTask {
  Address address{};
  TaskState state = TaskState::Finished;
  TaskKind kind = TaskKind::Asyncio;
  pid_t tid = 0;  // that runs its loop, in the target's pid namespace; 0 if none does
  uint32_t interpreter = 0;

  // Outermost first, and never empty. A running task has only its coroutine: its thread has the
  // rest. One that moved on whenever it was read has its coroutine and `[unsure]`, which also
  // ends a chain that is too long to read. One that ended meanwhile has only the marker, and so
  // has a greenlet in any of these cases.
  std::vector<TaskFrame> frames;

  // The index of the task that awaits it, and how many of that task's frames lead here. There are
  // no cycles. Where several await it, this is one of them.
  std::optional<size_t> parent;
  size_t parent_frames = 0;
  bool is_awaited = false;       // false while its parent owns it, but does something else
  bool has_lost_parent = false;  // it had one, but one of the two moved on while they were read
};

}  // namespace truestack
