#pragma once

#include <memory>

#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// The Firefox Profiler's processed format.
std::unique_ptr<Sink> make_firefox_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
