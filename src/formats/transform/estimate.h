#pragma once

#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// Makes stacks from the profile's call graph, all under kEstimatedMarker. Each function's self cost
// is exact. It is shared among the function's callers in proportion to the cost of their calls,
// as if every call did the same work, and recursion is flattened.
void estimate_samples(Profile& profile, Sink& sink);

}  // namespace truestack
