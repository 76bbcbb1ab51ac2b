#pragma once

#include <memory>

#include "os/output_file.h"
#include "profile/profile.h"
#include "profile/sink.h"

namespace truestack {

// The Trace Event Format of Chrome and Perfetto.
std::unique_ptr<Sink> make_chrome_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
