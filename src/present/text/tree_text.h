#pragma once

#include <string>

#include "analysis/overview/folded_tree.h"
#include "present/text/terminal.h"
#include "source/source_files.h"

namespace truestack {

std::string render_tree(const Overview& overview, const TreeLimits& limits, SourceFiles& sources,
                        const Terminal& terminal);

}  // namespace truestack
