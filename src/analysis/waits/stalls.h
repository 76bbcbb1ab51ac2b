#pragma once

#include <map>
#include <vector>

#include "model/moments.h"

namespace truestack {

// The weight of a stack in one state. WaitReason::None means on a CPU.
struct StallPart {
  StackId stack{};
  WaitReason wait{};
  double weight = 0;
};

// The longest of some stretches in each of which one callback held an event loop.
struct Stall {
  ThreadId thread{};
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  std::vector<StallPart> parts;  // largest first
  uint64_t times = 0;            // of all the stretches
  int64_t total_ns = 0;

  void absorb(Stall other);
};

// Keeps one Stall for each thread and largest part, so memory follows the distinct stacks.
class StallFinder {
 public:
  // Takes all samples of threads, in callbacks or not.
  void add(const Sample& sample, const Info& info);
  std::vector<Stall> stalls() const;

 private:
  struct Stretch {
    uint32_t callback = 0;
    int64_t first_seen_ns = 0;
    int64_t lead_ns = 0;  // for which its first sample stands, before it was seen
    int64_t end_ns = 0;
    double weight_ns = 0;  // set once it has a weighed sample
    uint64_t observations = 0;
    std::map<std::pair<StackId, WaitReason>, double> weights;
  };
  using Stalls = std::map<std::pair<ThreadId, StackId>, Stall>;

  static void close(ThreadId thread, const Stretch& stretch, Stalls& stalls);

  std::map<ThreadId, Stretch> open_;
  Stalls closed_;
};

}  // namespace truestack
