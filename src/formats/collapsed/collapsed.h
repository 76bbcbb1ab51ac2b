#pragma once

#include <memory>

#include "os/output_file.h"
#include "profile/profile.h"
#include "profile/sink.h"

namespace truestack {

std::unique_ptr<Sink> make_collapsed_writer(const Profile& profile, OutputFile& output);

}  // namespace truestack
