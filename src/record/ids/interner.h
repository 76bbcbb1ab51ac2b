#pragma once

#include <functional>
#include <optional>

#include "cpython/suspended/task.h"
#include "model/copier.h"
#include "model/sink.h"
#include "record/ids/cell_labels.h"
#include "record/ids/native_namer.h"
#include "record/session.h"
#include "target/program.h"

namespace truestack {

// Which part of a thread's stack is the task that it runs, and where that belongs among the tasks.
struct TaskPlace {
  Held<StackId> parents;      // the tasks that await it, ending in the task marker; or none
  uint32_t outer_frames = 0;  // Python frames of the thread that lie outside it
  Held<TaskId> task;
  Held<TaskId> parent_task;
};

// What a reading comes to.
struct Observation {
  Sample sample;  // only its state, wait, interpreter and callback
  Held<StackId> stack;
  bool is_unsure = false;
  bool is_truncated = false;
  std::optional<TaskPlace> task;
  std::shared_ptr<MergedStack> merged;  // takes the place of the stack, once it has names
};

// The one stage of a recording that has the profile's tables and the sink. All that comes before it
// gets Held rows and never an id, and so has nothing to do when the tables are renewed.
class Interner {
 public:
  Interner(Profile& profile, Sink& sink, const RecordOptions& options);

  NativeNamer* namer() { return namer_ ? &*namer_ : nullptr; }  // null without native frames
  const std::shared_ptr<CellLabels>& cells() { return cells_; }

  // Each gives `outer` with more frames inside it.
  Held<StackId> push(const Held<StackId>& outer, const ThreadStack& stack, bool in_gc,
                     std::vector<Sighting>& new_code);
  Held<StackId> push(const Held<StackId>& outer, std::span<const TaskFrame> frames);
  Held<StackId> push(const Held<StackId>& outer, std::string_view marker);

  Held<ProcessId> add_process(pid_t pid, const Program::Origin& origin, std::string_view version);
  void describe_process(const Held<ProcessId>& process, const Program::Origin& origin,
                        std::string_view version);
  Held<ThreadId> add_thread(const Held<ProcessId>& process, pid_t tid);
  Held<TaskId> add_task(std::string_view name);
  void name_thread(const Held<ThreadId>& thread, std::string_view name);

  // Before the first sample of a task. The profile then says that tasks were looked for.
  void expect_tasks() { task_measure_ = profile_.info.task_measure(); }

  // `sample` has all but its ids. One with native frames waits for their names.
  void write(Sample sample, const Held<ThreadId>& thread, const Observation& observation);
  void write(Sample sample, const Held<ThreadId>& thread, const Held<StackId>& stack,
             const TaskPlace& place);
  // For time on a CPU that has no stack. All else about its state is unknown.
  void write_marker(Sample sample, const Held<ThreadId>& thread, std::string_view marker);
  void write_loss(int64_t time_ns, const Held<ThreadId>& thread, uint64_t count);
  void write_memory(int64_t time_ns, const Held<ProcessId>& process, uint64_t bytes);
  // `change` has all but its ids. It keeps its place among the samples that wait for names.
  void write_heap(HeapChange change, const Held<ThreadId>& thread,
                  const std::shared_ptr<MergedStack>& stack);

  bool holds_samples() const { return namer_ && namer_->holds_samples(); }

  // Calls `then` once all samples so far have reached the sink.
  void after_samples(std::function<void()> then);

  // For those who read the profile, as sinks do. It is valid only until the next renewal.
  StackId id_for_now(const Held<StackId>& stack) const { return stacks_[stack]; }

  // Once the tables have grown enough, drops the rows that no one holds and renumbers the rest.
  // `on_renewed` is for the sink.
  void renew_if_grown(const std::function<void(ProfileCopier&)>& on_renewed);

 private:
  void label_if_cell(Code& code);
  void write_thread_sample(Sample sample, const std::optional<TaskPlace>& task);

  Profile& profile_;
  Sink& sink_;
  bool with_instructions_;
  MeasureId task_measure_{};
  uint32_t edition_ = 0;
  size_t rows_after_renewal_ = 0;
  Holdings<StackId> stacks_;
  Holdings<ProcessId> processes_;
  Holdings<ThreadId> threads_;
  Holdings<TaskId> tasks_;
  std::optional<NativeNamer> namer_;
  std::shared_ptr<CellLabels> cells_ = std::make_shared<CellLabels>();
  std::vector<FrameId> frames_;
};

}  // namespace truestack
