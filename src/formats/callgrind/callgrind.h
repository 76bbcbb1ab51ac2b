#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// Valgrind's call graph text. Its first event is the one that is read.
bool looks_like_callgrind(std::string_view start);
void read_callgrind(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_callgrind_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
