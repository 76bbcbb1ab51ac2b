#pragma once

#include <vector>

#include "dump/seen_thread.h"

namespace truestack {

// Readings of one thread that were made while it ran. A frame counts once two of them have it,
// under the same calls.
class Agreement {
 public:
  void add(SeenStack reading);

  // A whole stack if two readings have one. Otherwise as many frames as two share, then `[unsure]`.
  SeenStack best(Stacks& stacks) const;
  bool is_whole() const { return is_whole_; }

 private:
  std::vector<SeenStack> readings_;
  size_t best_ = 0;
  size_t shared_frames_ = 0;
  bool is_whole_ = false;
};

// Gives `stack` the variables of those frames that stay in place, with the same values, in all of
// `later`.
void add_steady_locals(std::span<const SeenStack> later, SeenStack& stack);

}  // namespace truestack
