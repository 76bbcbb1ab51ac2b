#pragma once

#include <sys/types.h>

#include "dump/options.h"
#include "model/dump.h"

namespace truestack {

// Dumps a process and its descendants. Throws Error if none of them runs a Python that can be read.
Dump dump_process_tree(pid_t root, const DumpOptions& options);

}  // namespace truestack
