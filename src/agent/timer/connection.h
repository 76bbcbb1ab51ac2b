#pragma once

// Both are safe after fork, and leave no descriptor open.

#include "agent/timer/sampling.h"

namespace truestack::timer {

// Makes the memory, and hands the recorder its part. It has no header if that has failed.
Channel open_channel(const char* folder, const Settings& settings, const Interpreter& python);

void close_channel(const Channel& channel);

}  // namespace truestack::timer
