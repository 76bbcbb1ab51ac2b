#pragma once

#include "os/process/thread_activity.h"

namespace truestack {

// Moves the calling thread to the CPU that another is running on. That one then waits for its turn
// as it does behind any program, and can be read exactly. It gets no signal, and none of its calls
// is cut short.
//
// False if we were told to keep off that CPU, or if the thread is a real-time one, which would
// never give way.
bool visit_cpu_of(ThreadActivity& thread);

}  // namespace truestack
