#pragma once

// The first screen: what `record` prints, and what `report` begins with.

#include <string>
#include <vector>

#include "present/findings/first_screen.h"
#include "present/text/report_text.h"

namespace truestack {

// The answer, and how far to trust it. It has only the headlines of findings.
std::string render_summary(const Overview& overview, const FirstScreen& screen,
                           const Terminal& terminal);

// The default report: the same, with each finding's details, the table of functions, and the next
// step. `rows` limits each table. Where memory leads, it adds only the next step.
std::string render_report(const Overview& overview, SourceFiles& sources,
                          std::optional<size_t> rows, const std::vector<std::string>& arguments,
                          const Terminal& terminal);

// One line, or nothing. `arguments` are those with which `report` reads the same samples; without
// any, there is no next step.
std::string render_next_step(const FirstScreen& screen, const Profile& profile,
                             const std::vector<std::string>& arguments);

}  // namespace truestack
