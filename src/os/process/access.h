#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/error.h"

namespace truestack {

// Each gives the cause and the remedy, or nothing if all is well.
std::optional<Notice> why_unreadable(pid_t pid);
// Why no engine can follow any process.
std::optional<Notice> why_no_proc();

// A trial takes milliseconds. Unless one `insists`, it is made only where a refusal is likely.
std::optional<Notice> why_children_unreadable(bool insists);
std::optional<std::string> why_unstoppable(std::optional<pid_t> pid);

// The remedy for what running threads lack.
Notice offer_stops(const Notice& option);

// What stands between this user and a running process of theirs, or of someone else's.
std::optional<Notice> why_no_attaching();
std::optional<Notice> why_others_unreadable();

// Why the system call that a thread is blocked in can't be seen, nor the top of its native stack:
// in a process or its descendants, as far as they can be read, or in other users' processes.
std::optional<Notice> why_calls_hidden(pid_t pid);
std::optional<Notice> why_others_calls_hidden();

// The same for which of a process's pages are in memory.
std::optional<Notice> why_pages_hidden(pid_t pid);

// The process that `id`, which may be a thread's, belongs to.
pid_t process_of(pid_t id);

}  // namespace truestack
