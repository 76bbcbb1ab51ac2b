#pragma once

// Which moment is "the end" of a tree of programs that don't end at once.
//
// A server's workers end just before their master, and what they held is what one wants to see. So
// the end is the start of the last run of ends. A run is broken by a pause, by a new program, and
// by survivors whose memory shows that they went on working.

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "model/profile.h"

namespace truestack {

class Ending {
 public:
  explicit Ending(const Profile& profile) : profile_(profile) {}

  // For every change, before it is applied.
  void note_life(ProcessId process);

  // For when a program ends with `alive_bytes` in the whole tree, or the profile does, which is no
  // process. Says whether this moment takes the place of the one chosen before.
  bool moves_to(int64_t time_ns, ProcessId process, uint64_t alive_bytes);

  void note_left(uint64_t bytes) { left_bytes_ += bytes; }

 private:
  bool is_broken(int64_t time_ns, ProcessId process, uint64_t alive_bytes) const;

  const Profile& profile_;
  std::vector<bool> is_known_;  // by ProcessId

  // Of the run, if there is one.
  std::optional<int64_t> last_end_ns_;
  uint64_t first_bytes_ = 0;
  uint64_t left_bytes_ = 0;
  std::set<int64_t> ended_pids_;
};

}  // namespace truestack
