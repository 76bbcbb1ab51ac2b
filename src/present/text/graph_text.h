#pragma once

#include <string>

#include "analysis/totals/call_tree.h"
#include "present/text/report_text.h"

namespace truestack {

// The Children/Self call graph, laid out as `perf report --stdio` does.
std::string render_graph(const Selection& selection, const TreeOptions& options,
                         const Listing& listing, const Terminal& terminal);

}  // namespace truestack
