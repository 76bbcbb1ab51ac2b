#pragma once

#include <string>
#include <vector>

#include "analysis/selection/selection.h"
#include "analysis/totals/groups.h"
#include "present/text/terminal.h"

namespace truestack {

// How much of a report to show, and in what order.
struct Listing {
  size_t rows = 20;
  bool by_total = false;  // else by self
};

// The selection's functions in the listing's order, all of them.
std::vector<CallGraph::Node> ordered_functions(const Selection& selection, const Listing& listing);

// Sentences that say what the numbers are: the total, and how it was selected.
std::vector<std::string> describe(const Selection& selection);

// "… and 12 more functions", with the way to see them. Empty if nothing was left out.
std::string describe_rest(size_t all, size_t shown, const Terminal& terminal);

// The command, then `describe`.
std::string render_heading(const Selection& selection, const Terminal& terminal);

// The default report. Where threads waited, it begins with the summary that `record` prints.
std::string render_functions(const Selection& selection, const Listing& listing,
                             const Terminal& terminal);

std::string render_groups(const Selection& selection, Grouping grouping, const Listing& listing,
                          const Terminal& terminal);

}  // namespace truestack
