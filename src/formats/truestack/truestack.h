#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

bool looks_like_truestack(std::string_view start);

// Reads up to the last whole block, with a warning if the file is unfinished or damaged.
void read_truestack(Input& input, Profile& profile, Sink& sink);

// Each flush leaves a readable file.
std::unique_ptr<Sink> make_truestack_writer(const Profile& profile, OutputFile& output,
                                            bool with_source = true);

}  // namespace truestack
