#pragma once

#include <optional>
#include <vector>

#include "analysis/census.h"
#include "analysis/stack_weights.h"
#include "analysis/tally.h"
#include "profile/profile.h"

namespace truestack {

// Which part of a profile to look at.
struct Filter {
  Mode mode = Mode::Wall;
};

// The part of a profile that a filter keeps: what every report and comparison starts from.
struct Selection {
  Selection(Profile& source, const Tally& tally, const Filter& filter);

  const Profile& profile;
  const MemoryHistory& memory;
  Mode mode;
  std::vector<Tally::Row> rows;
  StackWeights weights;
  Census census;
  double total = 0;
  std::optional<uint64_t> observations;
  std::vector<CallGraph::Node> functions;  // largest self first
};

}  // namespace truestack
