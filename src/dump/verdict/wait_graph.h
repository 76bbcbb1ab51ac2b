#pragma once

#include <map>
#include <vector>

#include "model/dump_index.h"

namespace truestack {

// Who waits for whom, across all processes of a dump. Threads are known by their tids.
class WaitGraph {
 public:
  explicit WaitGraph(const Dump& dump);

  const Dump& dump() const { return dump_; }
  const DumpIndex& index() const { return index_; }

  // In the dump's order, with those of programs that are not Python last.
  const std::vector<int64_t>& threads() const { return threads_; }

  // Those of which at least one must act before the thread can go on, as far as the dump has them.
  std::vector<int64_t> awaited_by(int64_t tid) const;

  VerdictStep step_of(std::vector<int64_t> tids) const;

  // One for each group that does the same at the same line.
  std::vector<VerdictStep> steps_of(const std::vector<int64_t>& tids) const;

  // Equal for threads that do the same at the same line.
  std::string likeness(int64_t tid) const;

 private:
  const Dump& dump_;
  DumpIndex index_;
  std::vector<int64_t> threads_;
  std::map<int64_t, std::vector<int64_t>> children_;  // by pid
};

}  // namespace truestack
