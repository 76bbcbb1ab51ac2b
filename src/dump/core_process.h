#pragma once

// What a core file says of its process, in the terms of a dump.

#include "dump/seen_thread.h"
#include "native/core/core_memory.h"

namespace truestack {

// Throws Error if there is none, or if its binary is missing or doesn't match.
Runtime find_python(const CoreFile& core, CoreMemory& memory);

// In the core's order, without their stacks.
std::vector<SeenThread> list_threads(const CoreFile& core, Memory& memory, PythonProcess& python);

Registers registers_of(const CoreFile::Thread& thread);
std::optional<FatalSignal> fatal_signal(const CoreFile::Thread& thread);
std::string command_of(const CoreFile& core, Memory& memory);

// The binaries, and between them the stacks, the vDSO and generated code.
std::vector<Mapping> all_mappings(const CoreFile& core, const CoreMemory& memory);

}  // namespace truestack
