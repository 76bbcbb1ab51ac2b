#pragma once

// All are safe after fork, and leave no descriptor open.

#include "agent/timer/sampling.h"

namespace truestack::timer {

long seccomp_mode();

// Makes the memory, has `prepare` see its header, and hands the recorder its part. It has no header
// if that has failed.
Channel open_channel(const char* folder, const Settings& settings, const Shape& shape,
                     const Interpreter& python, void (*prepare)(Header&) = nullptr);

void close_channel(const Channel& channel);

}  // namespace truestack::timer
