#pragma once

#include <memory>

#include "os/output_file.h"
#include "profile/profile.h"
#include "profile/sink.h"

namespace truestack {

// The Firefox Profiler's processed format.
std::unique_ptr<Sink> make_firefox_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
