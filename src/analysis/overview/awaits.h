#pragma once

#include <vector>

#include "analysis/selection/sieve.h"
#include "analysis/waits/places.h"

namespace truestack {

// Sets the `awaits` and `entries` of `tasks`, from the rows of task time.
void find_awaits(const Profile& profile, const std::vector<Tally::Row>& rows, Sieve& sieve,
                 const PlaceFinder& places, Findings::Tasks& tasks);

}  // namespace truestack
