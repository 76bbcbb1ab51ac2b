#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// The binary profile of CPython 3.15's `profiling.sampling`.
bool looks_like_tachyon(std::string_view start);
void read_tachyon(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_tachyon_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
