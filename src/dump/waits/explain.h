#pragma once

#include <span>

#include "cpython/objects/heap.h"
#include "cpython/python_process.h"
#include "dump/seen_thread.h"
#include "dump/waits/descriptors.h"

namespace truestack {

// Fills in the threads of `process`, with their names and waits, and its pools and deadlocks.
void explain_threads(PythonProcess& python, Heap& heap, const Stacks& stacks,
                     Descriptors& descriptors, std::span<const SeenThread> threads,
                     DumpProcess& process);

}  // namespace truestack
