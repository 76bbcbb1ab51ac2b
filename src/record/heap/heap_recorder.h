#pragma once

#include "base/quantity.h"
#include "record/heap/program_heap.h"
#include "target/process_label.h"

namespace truestack {

// Turns what the agents tell of their heaps into changes, whatever the engine. Without agents, it
// only writes the growth that an engine has seen.
class HeapRecorder {
 public:
  static constexpr int64_t kLongestPauseNs = 5 * kMillisecond;  // between two calls of `advance`

  HeapRecorder(Recording& recording, Target& target, HeapInfo& info);

  void stop_at(int64_t end_ns) { commons_.end_ns = end_ns; }
  void advance();
  void flush(int64_t now, bool is_last);

  // A sentence for each thing that it could not see.
  std::vector<std::string> omissions() const;

 private:
  void welcome(std::unique_ptr<AgentLink> link);
  void look(bool is_last);
  void drop_ended();
  void end_slot(int64_t now);

  HeapCommons commons_;
  HeapInfo& info_;
  std::vector<std::unique_ptr<ProgramHeap>> heaps_;  // oldest first
  int64_t next_drain_ns_ = 0;
  int64_t next_look_ns_ = 0;
  int64_t next_sharing_ns_ = 0;
  int64_t next_slot_ns_ = 0;

  uint64_t lost_by_ended_ = 0;
  bool has_had_agent_ = false;
  SomeProcesses unentered_;
  SomeProcesses hindered_;
  SomeProcesses unhooked_;
  SomeProcesses without_malloc_;
};

}  // namespace truestack
