#pragma once

#include <string>
#include <vector>

#include "analysis/waits/coverage.h"
#include "model/profile.h"
#include "present/text/terminal.h"

namespace truestack {

// "12.5%". Only a bound is known for a mode whose state a lost sample may not have been in.
std::string spell_loss(const Info& info, const Coverage& coverage);

// As far as known: engine, rate reached, samples lost, unsure and truncated, the CPU time that has
// stacks, and any time stopped.
std::vector<std::string> describe_quality(const Info& info, const Coverage& coverage);

// The same as a paragraph after an empty line. Empty if it would have under `fewest_parts`.
std::string render_quality(const Info& info, const Coverage& coverage, const Terminal& terminal,
                           size_t fewest_parts = 1);

// A line to follow that of time, if blocks were sampled.
std::string render_memory_quality(const Info& info, const Terminal& terminal);

}  // namespace truestack
