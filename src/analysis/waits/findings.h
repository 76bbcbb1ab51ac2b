#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/waits/coverage.h"
#include "analysis/waits/long_waits.h"
#include "analysis/waits/stalls.h"

namespace truestack {

// Why a program waited. Amounts are weights, and every list has its largest first.
struct Findings {
  // A line of the user's own code if the stack has one, else of a package, else the innermost. A
  // script that only starts a package counts as part of it.
  struct Place {
    FrameId frame{};
    StackId stack{};  // the largest of those that it stands for
    WaitReason wait{};
    ThreadId thread{};  // only of the GIL's holders
    double weight = 0;
    double ready = 0;  // of tasks: the part in which they only waited for a turn on the loop
  };

  struct TaskGroup {
    FunctionId coroutine{};
    uint64_t most_at_once = 0;
    double weight = 0;
  };

  // Task time, which is never to be added to that of threads.
  struct Tasks {
    double total = 0;
    std::vector<TaskGroup> groups;
    std::vector<Place> places;  // their `wait` is Other, Child or, while they run, None
    double ready = 0;
    // The places in the user's code that wait for more than another task of the program. Where
    // entries have any, only theirs.
    std::vector<Place> awaits;
    std::map<FunctionId, double> entries;  // for how long each was suspended
  };

  struct Loop {
    ThreadId thread{};
    double total = 0;  // the thread's
    double in_callbacks = 0;
  };

  struct GilThread {
    ThreadId thread{};
    double total = 0;
    double holding = 0;
    double waiting = 0;
    std::vector<Place> holders;  // while it waited
  };

  // The time in which threads could run, and the part of it in which they had no CPU.
  struct Runnable {
    double total = 0;
    double waiting = 0;
  };

  // The CPU time of threads that run no Python.
  struct NativeThreads {
    double total = 0;
    double on_cpu = 0;         // of all threads
    bool has_frames = false;   // whether their native frames were recorded
    std::vector<Place> waits;  // each weighs the part of the total in which it waited
  };

  Coverage coverage;
  std::set<ThreadId> idle_threads;
  std::optional<NativeThreads> native_threads;
  std::optional<Tasks> tasks;  // if they were recorded
  std::vector<Loop> loops;
  std::vector<Stall> stalls;         // one for each function that was most of one
  std::vector<LongWait> long_waits;  // one for each line of the user's, longest first
  std::vector<Place> blocking;       // calls in which a callback slept or waited
  std::vector<GilThread> gil;        // by waiting
  std::vector<Place> gil_holders;    // while any of those waited
  std::vector<Place> collections;    // what set the garbage collector off
  double busy = 0;                   // on a CPU or collecting, to compare those with
  std::optional<Runnable> runnable;  // if the profile tells why threads waited
};

}  // namespace truestack
