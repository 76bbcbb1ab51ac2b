#pragma once

#include <string>
#include <string_view>

#include "os/io/descriptor.h"

namespace truestack {

// TMPDIR, or /tmp.
std::string temporary_folder();

// A file there that vanishes when it is closed. None, with errno set, if it can't be made.
Descriptor open_nameless_file(int flags = 0);

// False, with errno set, if it fails.
bool write_new_file(const std::string& path, std::string_view bytes, mode_t mode);

}  // namespace truestack
