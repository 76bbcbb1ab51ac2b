#pragma once

#include <sys/types.h>

#include <string_view>

namespace truestack {

// The process that the value of -p names. A thread's id stands for its process. Throws Error.
pid_t parse_pid(std::string_view text);

}  // namespace truestack
