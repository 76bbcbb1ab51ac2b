#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "analysis/selection/census.h"
#include "analysis/selection/sieve.h"
#include "analysis/selection/tally.h"
#include "analysis/totals/stack_weights.h"
#include "analysis/waits/findings.h"
#include "model/measure.h"
#include "model/profile.h"

namespace truestack {

struct MemoryUse;

// Throws Error if the profile has no times, or none as late as the range of the tally.
void check_range(const Profile& profile, const Tally& tally);

// Waits that hold up none of the user's code.
struct IdleWaits {
  double weight = 0;
  size_t threads = 0;            // that did nothing else
  bool has_other_waits = false;  // of threads that also worked
  StackId most{};                // up to the frame that waited most
  bool is_event_loop = false;    // whether that is a loop with nothing to run
};

// The part of a profile that a filter keeps: what every report and comparison starts from.
struct Selection {
  // `tally` holds the samples of `source`, in the mode that its info gives. For a call graph it is
  // empty, or holds stacks estimated from it, which a filter on stacks needs.
  // Throws Error if the profile doesn't hold what the filter asks about.
  Selection(Profile& source, const Tally& tally, const Filter& filter);

  // The exact caller-callee totals, if those are what was selected; `rows` is then empty.
  const CallGraph* graph() const {
    return profile.call_graph && !is_estimate ? &*profile.call_graph : nullptr;
  }

  // Drops the rows that are not wanted, from all sums but the census.
  void keep_rows(const std::vector<bool>& is_wanted);

  const Profile& profile;
  const Tally& unfiltered;
  const MemoryHistory& memory;
  Measure measure;
  TimeRange range;
  bool is_estimate;
  bool is_narrowed;  // to chosen threads or functions
  std::vector<Tally::Row> rows;
  std::vector<StackId> whole_stacks;  // of the rows, before frames were taken out
  StackWeights weights;
  Census census;
  double total = 0;
  double unfiltered_total = 0;  // before threads, processes and focus were chosen
  IdleWaits idle;               // that is left out of the total
  std::optional<uint64_t> observations;
  std::vector<CallGraph::Node> functions;  // largest self first
  Findings findings;  // from a WaitAnalysis of the same samples, if there was one
  std::shared_ptr<const MemoryUse> memory_use;  // from a MemoryAnalysis, if there was one
};

}  // namespace truestack
