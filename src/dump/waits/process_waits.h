#pragma once

// Waits for other processes.

#include "cpython/objects/heap.h"
#include "dump/seen_thread.h"

namespace truestack {

// subprocess and multiprocessing often wait for a child by polling, or on a pipe. Their frames say
// what the system call doesn't.
void refine_process_wait(Heap& heap, const Stacks& stacks, const SeenThread& thread, Wait& wait);

// For live processes, once all have been read: gives children and workers the pids that we know
// them by, and finds who has the other end of each pipe that is waited for.
void link_processes(Dump& dump);

}  // namespace truestack
