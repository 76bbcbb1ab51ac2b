#pragma once

#include <string>
#include <vector>

#include "analysis/selection/sieve.h"

namespace truestack {

// What was left out before a page was made, which its reader can't see or undo: "only thread main",
// "libraries folded". Empty if nothing was.
std::vector<std::string> word_filters(const Filter& filter, const TimeRange& range);

}  // namespace truestack
