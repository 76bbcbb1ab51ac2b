#pragma once

#include "target/reading.h"
#include "target/target.h"

namespace truestack {

// Decides when one running thread is read from its own CPU, which is exact, in place of a peek.
//
// That costs the thread the time of the reading, so it is kept for those whose peeks end unsure.
// The choice follows earlier readings and never the present one, or steady code would be favoured.
class Visits {
 public:
  // Call before reading a thread. True if it was running and we have gone to its CPU.
  bool try_one(ThreadActivity& activity, Target& target);

  // Call after.
  void note_reading(const Reading& reading);

 private:
  bool runs_long(const ThreadActivity& activity);

  int wanted_ = 0;
  bool runs_long_ = false;
  int64_t cpu_ns_ = 0;  // when that was judged, like the next
  uint64_t sleeps_ = 0;
};

}  // namespace truestack
