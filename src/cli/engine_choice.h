#pragma once

#include <optional>
#include <string>

#include "sampler/session.h"

namespace truestack {

// Settles the value of --engine in `options`, whose other members must be set already. `pid` is
// nothing for a command that is still to be launched. Throws Error, or warns of a fallback.
void choose_engine(const std::string& name, std::optional<pid_t> pid, RecordOptions& options);

}  // namespace truestack
