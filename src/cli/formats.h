#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/input.h"
#include "os/output_file.h"
#include "profile/profile.h"
#include "profile/sink.h"

namespace truestack {

struct Format {
  std::string_view name;
  std::string_view extensions;  // separated by spaces
  bool (*recognise)(std::string_view start) = nullptr;
  void (*read)(Input&, Profile&, Sink&) = nullptr;
  std::unique_ptr<Sink> (*make_writer)(const Profile&, OutputFile&) = nullptr;
  bool readable_while_written = false;
};

// The format called `name` or, if that is empty, the one that the extension of `path` tells.
const Format& choose_output_format(std::string_view name, std::string_view path);

// Recognises the file by its content and streams it to `sink`, which it doesn't finish.
void read_profile(const std::string& path, Profile& profile, Sink& sink);

}  // namespace truestack
