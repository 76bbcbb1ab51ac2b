#pragma once

// Samples the suspended tasks of one process.
//
// A pass over all tasks takes as many ticks as it needs, a small part of each, and never stops the
// target. Each pass stands for the time that is nearer to it than to its neighbours. The running
// task is left to its thread's samples, which have its callees.

#include <functional>
#include <map>
#include <random>
#include <set>
#include <unordered_map>

#include "cpython/suspended/task_reader.h"
#include "record/recording.h"

namespace truestack {

class TaskSampler final : public TaskPacer {
 public:
  // From a tid in the target's pid namespace. Empty if that thread has no samples yet, or is gone.
  using ThreadFinder = std::function<Held<ThreadId>(pid_t)>;

  TaskSampler(Recording& recording, PythonProcess& python, Memory& memory,
              ThreadFinder find_thread);
  TaskSampler(const TaskSampler&) = delete;
  TaskSampler& operator=(const TaskSampler&) = delete;
  ~TaskSampler() override { set_has_tasks(false); }

  const TaskReader& reader() const { return reader_; }

  void read_ahead() override;
  void advance(uint64_t tick) override;
  void finish() override;

  // Whether a recent pass saw this as the frame of a task's own coroutine.
  bool is_task_frame(const TaskFrame& frame) const { return sighting_of(frame) != nullptr; }

  // Of a running task, without its `outer_frames`.
  TaskPlace place_of(const TaskFrame& frame);

 private:
  struct Key {
    pid_t tid = 0;
    uint32_t interpreter = 0;
    Held<StackId> stack;
    WaitReason wait{};

    auto operator<=>(const Key&) const = default;
  };
  struct Row {
    uint64_t count = 0;
    TaskPlace place;
    Held<ThreadId> thread;
  };
  struct Pass {
    std::map<Key, Row> rows;
    std::set<Held<StackId>> parents;  // the stacks in which tasks await others
    uint64_t tick = 0;
  };
  struct Sighting {
    uint64_t coroutine = 0;  // its function's key
    TaskPlace place;
    bool is_repeated = false;
  };
  struct Coroutine {
    Held<TaskId> row;
    std::optional<TaskPlace> place;  // the first that it was seen in
    bool has_other_places = false;
    bool is_recent = true;
  };

  void set_has_tasks(bool has_tasks);
  void begin_pass();
  void read_batch();
  void end_pass();
  void note_omissions();
  void write_last_pass(uint64_t end);
  const TaskPlace& place_in_batch(const TaskReader::Batch& batch, size_t index);
  void note_sighting(const AsyncTask& task, const TaskPlace& place);
  const Sighting* sighting_of(const TaskFrame& frame) const;
  Coroutine& coroutine_of(const TaskFrame& frame);

  Recording& recording_;
  Interner& interner_;
  ThreadFinder find_thread_;
  const ThreadList& threads_;
  PythonVersion version_;
  TaskReader reader_;
  bool has_tasks_ = false;

  // Pace
  std::minstd_rand random_;
  uint64_t tick_ = 0;
  uint64_t next_pass_tick_ = 0;
  int64_t credit_ns_ = 0;
  int64_t pass_cost_ns_ = 0;
  size_t batch_size_ = 16;

  std::optional<Pass> pass_;  // under way; its tick is its first
  std::optional<Pass> last_;  // whole; its tick is its middle
  std::optional<uint64_t> written_until_;

  std::vector<std::optional<TaskPlace>> places_;  // by index in the batch
  std::unordered_map<Address, Sighting> sightings_;
  std::unordered_map<Address, Sighting> earlier_sightings_;
  std::unordered_map<uint64_t, Coroutine> coroutines_;  // by their function's key
};

}  // namespace truestack
