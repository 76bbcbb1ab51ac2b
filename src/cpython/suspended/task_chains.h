#pragma once

// Reads what tasks await, while they may be running.
//
// All tasks of a batch go one coroutine deeper with each system call. Then all that was read is
// read again, since a task that took a step meanwhile may have freed what we were following.

#include <span>
#include <vector>

#include "cpython/suspended/greenlet_stacks.h"
#include "cpython/suspended/task_links.h"

namespace truestack {

// One object in a chain of awaits: a coroutine, a generator or a wrapper.
struct AwaitStep {
  Range extent;    // from the object's start to the slot that holds `awaited`
  Address code{};  // null for a wrapper
  Address position{};
  uint32_t bytecode_copy = 0;
  int32_t state = 0;
  Address awaited{};

  bool operator==(const AwaitStep&) const = default;
};

struct TaskChain {
  Address task{};
  Address loop{};
  Address coroutine{};
  Address awaited{};      // the future; for a Trio task that waits, the task itself
  Address declared_by{};  // from 3.14: a task, or a set of them, that says that it awaits this one
  Address nursery{};
  Callbacks callbacks;
  TaskKind kind = TaskKind::Asyncio;
  bool is_python = false;  // and not a struct of _asyncio
  TaskState state = TaskState::Finished;
  std::vector<AwaitStep> steps;
  std::vector<PythonFrame> frames;  // resolved, and valid until the code cache's next sample
  size_t bytes = 0;                 // of its steps
  bool is_torn = false;
  bool is_cut = false;  // too long, so inner steps are missing
};

class ChainReader {
 public:
  ChainReader(const Layout& layout, Memory& memory, Objects& objects, ObjectKinds& kinds,
              CodeCache& codes, GreenletReader& greenlets)
      : layout_(layout),
        memory_(memory),
        objects_(objects),
        kinds_(kinds),
        codes_(codes),
        greenlets_(greenlets) {}

  // Fills in each chain from its `task`.
  void read(std::span<TaskChain> chains);

 private:
  Range task_range(Address task) const;
  Range likely_extent(Address object) const;
  void read_task(TaskChain& chain);
  void read_trio_task(TaskChain& chain);
  bool go_deeper(TaskChain& chain);
  std::optional<AwaitStep> read_step(Address object);
  bool awaits(ObjectKind kind, const AwaitStep& step);
  bool is_suspended(const AwaitStep& step) const;
  void settle_state(TaskChain& chain) const;
  void resolve_frames(std::span<TaskChain> chains);
  void add_greenlet_frames(TaskChain& chain);
  bool has_kept_coroutine(const TaskChain& chain) const;
  void confirm(std::span<TaskChain> chains);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  ObjectKinds& kinds_;
  CodeCache& codes_;
  GreenletReader& greenlets_;
  Snapshot snapshot_;
  std::vector<TaskChain*> open_;
  std::vector<CodeCache::Entry*> entries_;
};

}  // namespace truestack
