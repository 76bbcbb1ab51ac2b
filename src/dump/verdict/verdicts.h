#pragma once

#include <functional>

#include "dump/options.h"
#include "model/dump.h"

namespace truestack {

// Whether a thread has slept ever since it was read, and its process still has the same threads.
// Threads are read one after another, so only this shows that their waits were all true at once.
// The process is null for a program that is not Python.
using HasRested = std::function<bool(const DumpProcess*, int64_t tid)>;

// Says what is wrong or, if nothing can be proved, what the program is doing. Then it drops the
// tasks that were read only for this.
void add_verdicts(Dump& dump, const DumpOptions& options, const HasRested& has_rested);

}  // namespace truestack
