#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// speedscope's JSON, sampled or evented.
bool looks_like_speedscope(std::string_view start);
void read_speedscope(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_speedscope_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
