#pragma once

#include <string>
#include <vector>

#include "analysis/selection/tally.h"
#include "analysis/waits/findings.h"
#include "present/text/terminal.h"

namespace truestack {

// The lines at which threads waited, after an empty line. Idle threads get one line below the rest.
std::string render_waits(const Profile& profile, const std::vector<Tally::Row>& waits,
                         const Findings& findings, size_t rows, const Terminal& terminal);

}  // namespace truestack
