#pragma once

#include "dump/waits/descriptors.h"
#include "os/memory/memory.h"
#include "os/process/system_calls.h"

namespace truestack {

// What a thread waits for in a system call other than a futex wait.
Wait explain_call(const BlockedCall& call, Memory& memory, Descriptors& descriptors);

// A timed call that a stop has interrupted goes on as restart_syscall, with the registers that it
// had. This gives the call that those fit.
BlockedCall original_call(BlockedCall call);

}  // namespace truestack
