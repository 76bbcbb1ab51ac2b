#pragma once

#include <string_view>

#include "formats/counter/process.h"
#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

bool looks_like_counter_image(std::string_view start);

// Adds up any number of images into one call graph.
void read_counter_images(Input& input, Profile& profile, Sink& sink);

// The same for an image in each file. Returns their processes, in that order.
std::vector<CountedProcess> read_counter_files(const std::vector<std::string>& paths,
                                               Profile& profile);

}  // namespace truestack
