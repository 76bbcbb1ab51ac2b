#pragma once

#include <string>
#include <vector>

#include "model/profile.h"
#include "present/text/terminal.h"

namespace truestack {

// Engine, rate reached, samples lost, unsure and truncated, and time stopped, as far as known.
std::vector<std::string> describe_quality(const Info& info);

// The same as a paragraph after an empty line. Empty if it would have under `fewest_parts`.
std::string render_quality(const Info& info, const Terminal& terminal, size_t fewest_parts = 1);

}  // namespace truestack
