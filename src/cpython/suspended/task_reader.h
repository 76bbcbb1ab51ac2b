#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cpython/suspended/greenlet_list.h"
#include "cpython/suspended/task_chains.h"
#include "cpython/suspended/task_list.h"

namespace truestack {

// Reads the tasks of asyncio and Trio, and greenlets, from memory alone. The target need not be
// stopped.
class TaskReader {
 public:
  TaskReader(const Runtime& runtime, Memory& memory);
  TaskReader(const TaskReader&) = delete;
  TaskReader& operator=(const TaskReader&) = delete;
  ~TaskReader() = default;

  // From CPython 3.11. Otherwise the only tasks are greenlets.
  bool reads_coroutines() const { return layout_.task_coroutine != kAbsent; }

  // Whether asyncio or Trio is imported, and its tasks can't be read for that reason.
  bool misses_coroutines(std::span<const PythonThread> threads);

  // Sentences on what else the last pass could not see.
  std::vector<std::string> omissions() const;

  // Whether a recent pass saw any on the thread with that state.
  bool has_greenlets(Address thread) const { return greenlets_.has_any(thread); }

  // Every task that has not finished.
  std::vector<AsyncTask> read_all(std::span<const PythonThread> threads);

  // The same in pieces, between which the target moves on.
  struct Batch {
    std::vector<AsyncTask> tasks;
    size_t listed = 0;  // the rest are their ancestors, which other batches list
  };
  void begin(std::span<const PythonThread> threads);
  bool is_done() const { return list_.is_done() && greenlets_.is_done(); }
  const Batch& read_some(size_t count);

  // "Task-17", or the name that it was given. Empty if that can't be read.
  std::string name_of(const AsyncTask& task);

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
  Modules modules_;
  GreenletLayout greenlet_layout_;
  GreenletReader greenlet_reader_;
  GreenletList greenlets_;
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
