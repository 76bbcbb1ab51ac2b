#pragma once

#include "record/heap/origins.h"
#include "record/task_loops.h"
#include "record/task_sampler.h"
#include "target/process.h"

namespace truestack {

// Turns what any engine reads of one program into observations, and records its tasks and memory.
class RecordedProcess final : public ProcessSink {
 public:
  RecordedProcess(Recording& recording, TargetProcess& process);
  RecordedProcess(const RecordedProcess&) = delete;
  RecordedProcess& operator=(const RecordedProcess&) = delete;
  ~RecordedProcess() override;

  std::unique_ptr<ThreadSink> add_thread(const TargetThread& thread) override;
  void start_python() override;
  void note_running() override { has_run_ = true; }
  void read_memory(int64_t now, int64_t time_ns) override;
  void add_growth(pid_t tid, const Reading& reading, uint64_t bytes, int64_t now) override;
  TaskSampler* tasks() override { return tasks_ ? &*tasks_ : nullptr; }
  void flush(bool is_last) override;

  // Nothing if the thread runs no Python code, unless native frames are wanted.
  std::optional<Observation> describe(const Reading& reading);

  // Adds the process to the profile on first use.
  const Held<ProcessId>& row();
  Held<ThreadId> add_thread_row(pid_t tid);

  ProgramNotes* notes() { return notes_.get(); }  // null unless memory is recorded
  ProgramAccount& account() { return *account_; }
  TargetProcess& target() { return process_; }

 private:
  std::shared_ptr<MergedStack> merge(const Reading& reading, const Held<StackId>& python_stack);
  void share_notes();
  void look_for_title(int64_t now);

  Recording& recording_;
  TargetProcess& process_;
  std::shared_ptr<ProgramAccount> account_;
  std::shared_ptr<ProgramNotes> notes_;
  std::shared_ptr<const Runtime> runtime_;  // a copy, for the thread that reads source
  std::optional<Origins> origins_;
  bool is_described_ = false;
  int64_t first_seen_ns_ = now_ns();
  int64_t next_title_ns_ = 0;
  std::optional<TaskSampler> tasks_;
  LoopFinder loops_;
  std::vector<Sighting> new_code_;
  ProcFile statm_;
  uint64_t resident_bytes_ = 0;
  bool has_run_ = true;  // since its memory was read
  int64_t next_memory_ns_ = 0;
};

}  // namespace truestack
