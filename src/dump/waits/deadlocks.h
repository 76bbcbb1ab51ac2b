#pragma once

#include <span>
#include <vector>

#include "model/dump.h"

namespace truestack {

// The cycles of threads in which each waits, without a timeout, for what the next one holds.
std::vector<Deadlock> find_deadlocks(std::span<const DumpThread> threads);

// Whether all threads of the process wait, without a timeout, for one object that only they can
// reach. Only a signal can then end the wait.
bool all_wait_alike(const DumpProcess& process);

// Those that wait, without a timeout, for a lock that no thread is left to release.
std::vector<int64_t> find_abandoned(const DumpProcess& process);

// A fork copies a lock as it is, but not the thread that holds it.
void add_fork_deadlocks(DumpProcess& process);

}  // namespace truestack
