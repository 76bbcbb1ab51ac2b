#pragma once

#include <array>
#include <vector>

#include "analysis/selection/selection.h"

namespace truestack {

// One function as two profiles know it: index 0 is before, 1 is after. A side is empty if it lacks
// the function. It has several where functions of one name and file can't be paired with certainty.
using Match = std::array<std::vector<FunctionId>, 2>;

// Pairs functions by kind, name and file, whatever folder the checkout or the interpreter was in
// and wherever their lines moved. Each function of the two selections is in exactly one match.
std::vector<Match> match_functions(const Selection& before, const Selection& after);

}  // namespace truestack
