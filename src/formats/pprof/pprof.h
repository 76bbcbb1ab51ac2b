#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// Google's profile.proto. Each sample type is a measure. Its default one is shown, unless it is
// empty.
bool looks_like_pprof(std::string_view start);
void read_pprof(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_pprof_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
