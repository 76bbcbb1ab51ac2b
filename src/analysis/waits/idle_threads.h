#pragma once

#include <set>
#include <vector>

#include "analysis/selection/sieve.h"

namespace truestack {

// Whether a thread waits for something other than its turn to run.
bool is_blocking(WaitReason wait);

// Finds the threads that stood in one wait for nearly all their time, and never came out of it, as
// a pool's spare workers do. A main thread's wait is its program's, so it is never idle.
class IdleFinder {
 public:
  explicit IdleFinder(const Profile& profile) : profile_(profile) {}

  void add(const Sample& sample);

  // Of those that the sieve keeps. None unless others did something: where all threads stand
  // still, their waits are the answer.
  std::set<ThreadId> conclude(const Sieve& sieve) const;

 private:
  struct Stay {
    double total = 0;
    StackId stack{};  // of its latest wait, which goes on until it waits elsewhere
    double latest = 0;
    double brief = 0;  // of the latest
    double longest = 0;
    double work_between = 0;  // the parts of the latest
    double running = 0;       // since the last part
    int64_t end_ns = 0;
  };

  const Profile& profile_;
  std::vector<Stay> threads_;
};

}  // namespace truestack
