#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/memory/moment_ledger.h"
#include "analysis/memory/stack_gains.h"
#include "analysis/memory/trend.h"
#include "analysis/totals/stack_weights.h"

namespace truestack {

struct HeapMoment {
  int64_t time_ns = 0;
  StackWeights alive;        // with the markers of unsampled memory
  double sampled_bytes = 0;  // without them
};

struct HeapGrowth {
  SteadyGrowth span;
  StackWeights stacks;  // those that grow, with what each gained
};

struct ResidentGrowth {
  SteadyGrowth span;
  ProcessId process{};
};

// What there is to say of a whole profile's memory. All weights are bytes.
struct MemoryFindings {
  // These need the heap's changes.
  std::optional<HeapMoment> peak;
  std::optional<HeapMoment> held;
  StackWeights allocated;
  StackWeights touched;  // the mode `growth`
  std::optional<HeapGrowth> heap_growth;

  std::vector<ResidentGrowth> resident_growth;  // largest first
};

// Finds that in one pass, and passes everything on. Samples of time tell it when start-up is over.
class MemoryAnalysis final : public ForwardingSink {
 public:
  MemoryAnalysis(const Profile& profile, std::vector<Sink*> next)
      : ForwardingSink(std::move(next)), profile_(profile), ledger_(profile, {}) {}

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_heap(const HeapChange& change) override;

  // Once, after the producer is done.
  const MemoryFindings& conclude();

 private:
  // It lasts for as long as imports have been most of a process's work.
  struct StartUp {
    void add(const Sample& sample, bool is_import);

    double work = 0;
    double importing = 0;
    int64_t ready_ns = 0;  // the last import that is still part of it
  };
  struct Life {
    // A file that is read in a mode of memory gives no samples of time.
    const StartUp& start_up() const { return by_time.work > 0 ? by_time : by_bytes; }

    Trend resident;
    StartUp by_time;
    StartUp by_bytes;
  };

  bool is_in_import(StackId stack);
  void find_moment(Mode mode, std::optional<HeapMoment>& found) const;
  void find_heap_growth();
  void find_resident_growth();

  const Profile& profile_;
  MomentLedger ledger_;
  Trend heap_;
  StackGains gains_;
  int64_t heap_ns_ = 0;
  std::map<ProcessId, Life> lives_;
  std::vector<bool> is_in_import_{false};  // by StackId
  MemoryFindings findings_;
};

}  // namespace truestack
