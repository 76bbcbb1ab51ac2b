#pragma once

#include <memory>
#include <string_view>

#include "formats/input.h"
#include "os/output_file.h"
#include "profile/profile.h"
#include "profile/sink.h"

namespace truestack {

// speedscope's JSON, sampled or evented.
bool looks_like_speedscope(std::string_view start);
void read_speedscope(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_speedscope_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
