#pragma once

#include <memory>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

// Rows of `frame;frame;frame WEIGHT`, in our spelling, py-spy's, Austin's, Tachyon's or bare.
bool looks_like_collapsed(std::string_view start);
void read_collapsed(Input& input, Profile& profile, Sink& sink);

// What a row starts with, before its frames.
struct RowPrefix {
  bool process = false;
  bool thread = false;
};

std::unique_ptr<Sink> make_collapsed_writer(Profile& profile, OutputFile& output, RowPrefix prefix);

}  // namespace truestack
