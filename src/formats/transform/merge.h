#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// Calls `read` for each name, and makes one profile of what it reads. Different rates merge as
// time; units that can't be added throw Error. If any input is a call graph, so is the
// result. Recordings that overlap in time keep their offsets; others follow one another.
// A process is the same in two inputs only if its pid is of the same pid space.
void merge_profiles(const std::vector<std::string>& names,
                    const std::function<void(const std::string&, Profile&, Sink&)>& read,
                    Profile& profile, Sink& sink);

}  // namespace truestack
