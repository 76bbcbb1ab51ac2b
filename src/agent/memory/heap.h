#pragma once

// The part of `--memory` that is in a target: it samples what the allocators hand out, and tells
// when that is freed.

#include "agent/loader/imports.h"
#include "agent/timer/abi.h"

namespace truestack::memory {

// For this process, and from then on for each fork. False if that can't be done here. `folder` must
// last.
bool start(const char* folder, const timer::Settings& settings, loader::Entrance entrance);

// Python gets its allocators back. The stand-ins for the C library's only pass calls on.
void stop();

// For a process that is about to enter a sandbox. Safe after vfork.
void give_way();

}  // namespace truestack::memory
