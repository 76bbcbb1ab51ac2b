#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cpython/suspended/task_chains.h"
#include "cpython/suspended/task_list.h"

namespace truestack {

constexpr std::string_view kOpaqueCoroutineMarker = "[opaque coroutine]";  // Cython's, or a proxy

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
  pid_t tid = 0;  // that runs its loop, in the target's pid namespace; 0 if none does
  uint32_t interpreter = 0;

  // Outermost first, and never empty. A running task has only its coroutine: its thread has the
  // rest. One that moved on whenever it was read has its coroutine and `[unsure]`, which also
  // ends a chain that is too long to read. One that ended meanwhile has only the marker.
  std::vector<TaskFrame> frames;

  // The index of the task that awaits it, and how many of that task's frames lead here. There are
  // no cycles. Where several await it, this is one of them.
  std::optional<size_t> parent;
  size_t parent_frames = 0;
  bool is_awaited = false;       // false while its parent owns it, but does something else
  bool has_lost_parent = false;  // it had one, but one of the two moved on while they were read
};

// Reads asyncio's tasks from memory alone. The target need not be stopped.
class TaskReader {
 public:
  TaskReader(const Runtime& runtime, Memory& memory);
  TaskReader(const TaskReader&) = delete;
  TaskReader& operator=(const TaskReader&) = delete;
  ~TaskReader() = default;

  // From CPython 3.11. Otherwise there are never any tasks.
  bool is_supported() const { return layout_.task_coroutine != kAbsent; }

  // Every task that has not finished.
  std::vector<AsyncTask> read_all(std::span<const PythonThread> threads);

  // The same in pieces, between which the target moves on.
  struct Batch {
    std::vector<AsyncTask> tasks;
    size_t listed = 0;  // the rest are their ancestors, which other batches list
  };
  void begin(std::span<const PythonThread> threads);
  bool is_done() const { return list_.is_done(); }
  const Batch& read_some(size_t count);

  // "Task-17", or the name that it was given. Empty if that can't be read.
  std::string name_of(Address task);

 private:
  // Short tasks follow each other at the same address.
  struct Identity {
    Address coroutine{}, code{}, callback{};

    bool operator==(const Identity&) const = default;
  };

  // What linking needs to know about the task of the same index.
  struct Relations {
    Address awaited{};
    TaskLink link;
    Identity identity;
    std::vector<Range> extents;  // of its frames
  };

  void add_tasks(std::span<const Address> addresses);
  void retry(TaskChain& chain);
  void add_task(const TaskChain& chain);
  void confirm_links(size_t first);
  TaskLink link_of(const TaskChain& chain);
  void attach(size_t child);
  size_t frames_up_to_group(const Relations& parent, Address group);

  const Layout& layout_;
  Memory& memory_;
  Objects objects_;
  CodeCache codes_;
  ObjectKinds kinds_;
  TaskList list_;
  TaskLinks links_;
  ChainReader chain_reader_;

  Batch batch_;
  std::vector<Relations> relations_;
  std::unordered_map<Address, std::optional<size_t>> indices_;  // nothing for a finished task
  std::unordered_map<Address, size_t> group_frames_;
  std::vector<Address> wanted_;
  std::vector<TaskChain> chains_;
  Snapshot snapshot_;
};

}  // namespace truestack
