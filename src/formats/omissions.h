#pragma once

// A profile that lacks something must say so after any way through files, or a gate would pass it.

#include <string>
#include <string_view>

#include "profile/profile.h"

namespace truestack {

// Stands for the omissions in formats that have no field for them.
constexpr std::string_view kIncompleteMarker = "[incomplete]";

// For a profile that was just read from `name`: its omissions get what the reader could not read
// and what the marker stands for, and its warnings get all the omissions.
void gather_omissions(const std::string& name, Profile& profile);

// For a profile with omissions that is being written in such a format. A call graph gets the marker
// as a function without cost. Samples have gone by already, so for them there is only a warning.
void mark_incomplete(Profile& profile, std::string_view format);

bool has_incomplete_marker(const Stacks& stacks);

}  // namespace truestack
