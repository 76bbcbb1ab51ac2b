#pragma once

#include "model/dump.h"

namespace truestack {

// Sets the author of each frame.
void mark_frames(const Stacks& stacks, DumpProcess& process);

// The same, and then the idleness of each thread.
void mark_threads(const Stacks& stacks, DumpProcess& process);

// The innermost frame of the user's own code. Failing that, of an installed package, and failing
// that, of the standard library.
std::optional<DumpFrame> place_in(const std::vector<DumpFrame>& frames);

}  // namespace truestack
