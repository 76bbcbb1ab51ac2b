#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/profile.h"

namespace truestack {

// Where the weights of one input's measures go. Those that it lacks are dropped.
struct MeasureTarget {
  MeasureId measure{};
  double scale = 1;
};
using MeasureMap = std::map<MeasureId, MeasureTarget>;

struct MergedInput {
  const std::string& name;
  const Info& info;
  MeasureMap& measures;
};

// Gives `merged` its measures, and each input its map. The measures that are shown become one, and
// so do those of tasks, and columns that all inputs have. Throws Error if the first don't add up.
void merge_measures(const std::vector<MergedInput>& inputs, Profile& merged);

}  // namespace truestack
