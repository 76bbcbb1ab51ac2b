#pragma once

#include <sys/types.h>

namespace truestack::capi {

// Starts a command that is no child of ours. It gets `socket` as its input and its error stream,
// and not our signal settings or terminal. It must close the other descriptors itself.
pid_t start_orphan(char* const* command, int socket);

}  // namespace truestack::capi
