#pragma once

#include <string>
#include <vector>

#include "dump/options.h"
#include "model/dump.h"

namespace truestack {

// Dumps the process that left a core file. `binaries` are files and folders in which to look for
// its program and libraries. Throws Error if no stack can be read.
Dump dump_core(const std::string& path, const std::vector<std::string>& binaries,
               const DumpOptions& options);

}  // namespace truestack
