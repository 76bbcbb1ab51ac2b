#pragma once

#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// Austin's binary stream.
bool looks_like_mojo(std::string_view start);
void read_mojo(Input& input, Profile& profile, Sink& sink);

}  // namespace truestack
