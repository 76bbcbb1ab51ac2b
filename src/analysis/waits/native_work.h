#pragma once

// Finds the lines that waited while threads without Python code worked in the same process.
//
// Samples are in order per thread only, so a wait is kept until the work beside it must have come.

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "analysis/selection/sieve.h"
#include "analysis/waits/findings.h"
#include "analysis/waits/places.h"

namespace truestack {

class NativeWork {
 public:
  explicit NativeWork(const Profile& profile) : profile_(profile) {}

  // Takes all samples of threads.
  void add(const Sample& sample);

  // Nothing if there were no such threads. A thread that is found to wait for them leaves `idle`.
  std::optional<Findings::NativeThreads> conclude(Sieve& sieve, const PlaceFinder& finder,
                                                  std::set<ThreadId>& idle);

 private:
  // Times are in slices, and may be fractional.
  struct Span {
    double begin = 0;
    double end = 0;
  };
  struct Wait {
    Span span;
    ThreadId thread{};
    StackId stack{};
    WaitReason reason{};
    double weight = 0;
  };
  struct Slice {
    double work = 0;
    std::map<StackId, double> covered;  // threads that wait at one place share the same work
  };
  struct Overlap {
    double waited = 0;
    double work = 0;
  };
  struct ProcessSums {
    double on_cpu = 0;
    double native = 0;
    bool has_frames = false;
  };
  struct Candidate;
  // From the least telling of a stack's frames to the most.
  enum class Code : uint8_t { Unknown, Native, NativeThreadsMarker, Python };
  struct ThreadPast {
    bool has_run_python = false;
    double native_ns = 0;
  };

  Code code_in(StackId stack);
  bool is_of_native_thread(const Sample& sample);
  Span span_of(const Sample& sample) const;
  void add_work(ProcessId process, const Span& span, double weight);
  void catch_up(double slice);
  void charge(const Wait& wait);
  std::vector<Candidate> candidates(Sieve& sieve, const PlaceFinder& finder,
                                    const std::set<ThreadId>& idle) const;

  const Profile& profile_;
  std::vector<Code> code_;  // by stack
  std::vector<ThreadPast> threads_;
  std::vector<ProcessSums> processes_;
  std::map<std::pair<int64_t, ProcessId>, Slice> slices_;
  std::deque<Wait> waits_;
  std::map<std::tuple<ThreadId, StackId, WaitReason>, Overlap> overlaps_;
};

}  // namespace truestack
