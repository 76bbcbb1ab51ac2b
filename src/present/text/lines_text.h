#pragma once

#include <string>

#include "present/text/report_text.h"
#include "source/source_files.h"

namespace truestack {

// Each function's source, with the cost of its lines and of the instructions in them.
std::string render_lines(const Selection& selection, SourceFiles& sources, const Listing& listing,
                         const Terminal& terminal);

}  // namespace truestack
