#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/error.h"

namespace truestack {

// Yama's kernel.yama.ptrace_scope; nothing if Yama is not in use.
std::optional<int> ptrace_scope();
bool has_capability(unsigned capability);
bool has_ptrace_capability();
bool has_bpf_capabilities();

// Each gives the cause and the remedy, or nothing if all is well.
std::optional<Notice> why_unreadable(pid_t pid);
// Why no engine can follow any process.
std::optional<Notice> why_no_proc();

std::optional<Notice> why_children_unreadable();
std::optional<std::string> why_unstoppable(std::optional<pid_t> pid);

// What stands between this user and a running process of theirs.
std::optional<Notice> why_no_attaching();

// The process that `id`, which may be a thread's, belongs to.
pid_t process_of(pid_t id);

}  // namespace truestack
