#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// vmprof's profile, of every version. Version 6 is written.
bool looks_like_vmprof(std::string_view start);
void read_vmprof(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_vmprof_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
