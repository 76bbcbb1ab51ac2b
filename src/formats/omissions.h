#pragma once

// A profile that lacks something must say so after any way through files, or a gate would pass it.

#include <string>
#include <string_view>

#include "profile/profile.h"

namespace truestack {

// Stands for the omissions in formats that have no field for them.
constexpr std::string_view kIncompleteMarker = "[incomplete]";

// Says that a part of the input could not be read. As an omission, the sentence is saved with the
// profile, so that a converted copy doesn't pass for whole.
void note_damage(Profile& profile, std::string sentence);

// For a profile that was just read from `name`: its omissions get what the marker stands for, and
// its warnings get all its deaths and omissions.
void gather_omissions(const std::string& name, Profile& profile);

// For a profile with omissions that is being written in such a format. A call graph gets the marker
// as a function without cost. Samples have gone by already, so for them there is only a warning.
void mark_incomplete(Profile& profile, std::string_view format);

bool has_incomplete_marker(const Stacks& stacks);

}  // namespace truestack
