#pragma once

#include <map>
#include <vector>

#include "analysis/selection/selection.h"
#include "analysis/waits/findings.h"
#include "analysis/waits/gil_ledger.h"
#include "analysis/waits/idle_threads.h"
#include "analysis/waits/native_work.h"
#include "analysis/waits/places.h"

namespace truestack {

// Watches samples go by for what only their order in time shows, and takes the tasks out from among
// the threads: only the samples of the measure that is shown go further.
class WaitAnalysis : public ForwardingSink {
 public:
  WaitAnalysis(const Profile& profile, TimeRange range, std::vector<Sink*> next)
      : ForwardingSink(std::move(next)), profile_(profile), range_(range) {}

  void add_sample(const Sample& sample) override;
  void add_loss(const Loss& loss) override;

  // After the last sample. `profile` is the one that was given before; a filter adds stacks to it.
  Findings conclude(Profile& profile, const Filter& filter = {});

 private:
  struct ThreadTimes {
    double total = 0;
    double busy = 0;
    double on_cpu = 0;
    double without_cpu = 0;
    double holding = 0;
    double waiting = 0;
    bool knows_gil = false;
  };

  // How many tasks of one coroutine and thread the passes saw.
  struct Crowd {
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    uint64_t passes = 0;
    uint64_t latest = 0;
    uint64_t most = 0;
  };

  void add_task(const Sample& sample);
  void add_thread(const Sample& sample);
  uint64_t most_on_thread(const Crowd& crowd, double weight) const;
  uint64_t most_at_once(FunctionId coroutine, const std::map<ThreadId, double>& weights) const;
  bool is_in_notebook_cell(StackId stack);
  Findings::Tasks find_tasks(Sieve& sieve, const PlaceFinder& finder) const;
  void find_loops(Sieve& sieve, const PlaceFinder& finder, Findings& findings) const;
  void find_stalls(Sieve& sieve, const PlaceFinder& finder, Findings& findings) const;
  void find_long_waits(Sieve& sieve, const PlaceFinder& finder, Findings& findings) const;
  void find_gil(Sieve& sieve, const PlaceFinder& finder, Findings& findings);
  void find_runnable(Sieve& sieve, Findings& findings) const;
  void find_collections(Sieve& sieve, const PlaceFinder& finder, Findings& findings) const;

  const Profile& profile_;
  TimeRange range_;
  bool knows_waits_ = false;
  Tally tasks_;
  Tally callbacks_;
  Tally collections_;
  std::vector<ThreadTimes> threads_;
  std::map<std::pair<ThreadId, FunctionId>, Crowd> crowds_;
  std::vector<bool> is_in_cell_;  // by stack
  StallFinder stalls_;
  LongWaitFinder long_waits_;
  GilLedger ledger_{profile_};
  CoverageCounter coverage_{profile_};
  IdleFinder idle_{profile_};
  NativeWork native_work_{profile_};
};

}  // namespace truestack
