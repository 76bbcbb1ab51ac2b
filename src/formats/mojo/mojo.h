#pragma once

#include <string_view>

#include "formats/input.h"
#include "profile/profile.h"
#include "profile/sink.h"

namespace truestack {

// Austin's binary stream.
bool looks_like_mojo(std::string_view start);
void read_mojo(Input& input, Profile& profile, Sink& sink);

}  // namespace truestack
