#pragma once

#include <map>

#include "app/recording/cell_stacks.h"
#include "model/profile.h"

namespace truestack {

// For a host that wants only the work of the notebook cell that it is about to run.
struct CellOptions {
  std::optional<std::string> thread;  // the id of the one that runs it
  std::string title;                  // in place of the kernel's command
  std::string runner;                 // see CellStacks
};

// Keeps the cell's thread while it is in the cell, and the threads and processes that start later.
// Of those that are there already, it keeps what may be a pool's work for the cell.
class CellFilter {
 public:
  // Make it before the cell starts. `pid` is the host's.
  CellFilter(const CellOptions& options, pid_t pid, Profile& profile);

  // Gives a sample the cell's part of its stack. False if the sample is not the cell's.
  bool sift(Sample& sample);

  // The same for memory. A thread and stack always get one answer, so a free meets its allocation.
  bool sift(HeapChange& change);

 private:
  enum class Elder : uint8_t { Unseen, WasIdle, RunsEarlierCell };

  void note_elders(pid_t pid);
  bool is_shells_missed_time(const Sample& sample);
  bool sift_own_thread(Sample& sample, const CellStacks::Cut& cut);

  Profile& profile_;
  CellStacks cuts_;
  uint64_t tid_;
  double missed_ns_ = 0;
  std::map<uint64_t, Elder> elders_;  // the threads that are older than the cell, by id
};

}  // namespace truestack
