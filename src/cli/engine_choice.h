#pragma once

#include <optional>
#include <string>

#include "record/session.h"

namespace truestack {

// Settles the value of --engine in `options`, whose other members must be set already. `pid` is
// nothing for a command that is still to be launched. Throws Error, or warns of a fallback that
// costs accuracy. Returns a line for the summary about one that only costs time.
std::string choose_engine(const std::string& name, std::optional<pid_t> pid,
                          RecordOptions& options);

}  // namespace truestack
