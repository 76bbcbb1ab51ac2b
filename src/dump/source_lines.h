#pragma once

#include "model/dump.h"
#include "source/finder.h"

namespace truestack {

// Gives each Python frame of the process its line. `folders` are searched for the files that the
// process no longer has as it ran them. Anyone may have written a core, so of that only files that
// are named as source are shown.
void add_source_lines(const Loader& loader, const std::vector<std::string>& folders, bool is_core,
                      const Stacks& stacks, DumpProcess& process);

}  // namespace truestack
