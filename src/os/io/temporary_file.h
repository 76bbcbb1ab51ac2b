#pragma once

#include <string>

#include "os/io/descriptor.h"

namespace truestack {

// TMPDIR, or /tmp.
std::string temporary_folder();

// A file there that vanishes when it is closed. None, with errno set, if it can't be made.
Descriptor open_nameless_file(int flags = 0);

}  // namespace truestack
