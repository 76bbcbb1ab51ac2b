#pragma once

#include <span>

#include "cpython/python_process.h"
#include "dump/options.h"
#include "dump/seen_thread.h"

namespace truestack {

// Adds the unfinished tasks if they were asked for, or the verdict needs them: an idle loop's
// thread says nothing of a hang. Nor do threads show that there are greenlets. The target is not
// stopped.
void add_wanted_tasks(PythonProcess& python, Memory& memory, std::span<const SeenThread> threads,
                      const DumpOptions& options, Dump& dump, DumpProcess& process);

// Gives running tasks the native frames that their threads have got since.
void add_native_callees(const Stacks& stacks, DumpProcess& process);

}  // namespace truestack
