#pragma once

#include <map>
#include <vector>

#include "model/profile.h"

namespace truestack {

// The longest single wait at one place, and those that came close to it.
struct LongWait {
  ThreadId thread{};
  StackId stack{};  // as it was recorded
  WaitReason wait{};
  FrameId place{};  // in what the filters leave of the stack
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  bool is_lower_bound = false;  // the longest was not seen from end to end

  struct Tally {
    uint64_t times = 0;
    int64_t total_ns = 0;
  };
  // By whole milliseconds, for the waits that lasted at least half as long as the longest.
  std::map<int64_t, Tally> lengths;

  Tally sum() const;
  void absorb(const LongWait& other);
};

// Only a run of samples proves a single wait: an engine writes one for a thread that the scheduler
// says has not run. Equal samples that follow each other may be of any number of short waits.
class LongWaitFinder {
 public:
  // Takes all samples of threads.
  void add(const Sample& sample, const Info& info);

  // One for each thread, stack and reason.
  std::vector<LongWait> waits() const;

 private:
  struct Open {
    LongWait wait;  // no wait while its duration is 0
    uint64_t observations = 0;
    bool is_counted = true;
    StackId weighed_stack{};  // of the last sample, if that was a wait without a run
    std::optional<int64_t> last_cut_ns;
  };
  using Waits = std::map<std::tuple<ThreadId, StackId, WaitReason>, LongWait>;

  static void close(const Open& open, Waits& waits);

  std::vector<Open> open_;  // by thread
  Waits closed_;
};

}  // namespace truestack
