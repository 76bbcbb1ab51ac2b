#pragma once

#include <memory>

#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// The Trace Event Format of Chrome and Perfetto.
std::unique_ptr<Sink> make_chrome_writer(Profile& profile, OutputFile& output);

}  // namespace truestack
