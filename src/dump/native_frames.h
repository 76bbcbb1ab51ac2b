#pragma once

#include <span>

#include "dump/seen_thread.h"

namespace truestack {

// Names the native frames of `seen`, and puts them among the Python frames of its DumpThread.
void add_native_frames(Stacks& stacks, std::span<const SeenThread> seen, bool shows_plumbing,
                       DumpProcess& process);

// The same for one thread, whose frames it returns.
std::vector<DumpFrame> with_native_frames(Stacks& stacks, const SeenThread& thread);

}  // namespace truestack
