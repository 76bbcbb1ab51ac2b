#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// The marshalled table of `cProfile` and `profile`, and Tachyon's sampled variant of it.
bool looks_like_pstats(std::string_view start);
void read_pstats(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_pstats_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
