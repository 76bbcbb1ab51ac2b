#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/io/descriptor.h"

namespace truestack {

// A program or library that a core's process had loaded, as found on this machine.
struct CoreBinary {
  std::string recorded_path;
  std::string path;                    // absolute; the recorded one if none was found
  Descriptor file;                     // none unless one was found that matches
  std::optional<std::string> problem;  // "is missing", "is another build ..."
};

// Looks in each of `places`, which are files and folders, and then at the recorded path.
// `first_page` is what the core has of the file's start, and may be empty.
CoreBinary find_core_binary(std::string_view recorded_path, std::string_view first_page,
                            const std::vector<std::string>& places);

}  // namespace truestack
