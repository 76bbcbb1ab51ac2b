#pragma once

#include <string>
#include <vector>

#include "analysis/overview/overview.h"
#include "analysis/totals/groups.h"
#include "present/text/terminal.h"
#include "source/source_files.h"

namespace truestack {

// How much of a report to show, and in what order.
struct Listing {
  size_t rows = 20;
  bool by_total = false;  // else by self
  bool is_brief = false;  // only functions that have self, and no word of the rest
};

// The selection's functions in the listing's order, all of them.
std::vector<CallGraph::Node> ordered_functions(const Selection& selection, const Listing& listing);

// "Total: 1.25 s"
std::string describe_amount(const Selection& selection);

// Sentences that say what the numbers are: the total, and how it was selected.
std::vector<std::string> describe(const Selection& selection);

// "… and 12 more functions", with the way to see them. Empty if nothing was left out.
std::string describe_rest(size_t all, size_t shown, const Terminal& terminal);

// How it was selected.
std::string render_filters(const Selection& selection, const Terminal& terminal);

// The command, then `describe`.
std::string render_heading(const Selection& selection, const Terminal& terminal);

std::string render_function_table(const Selection& selection, const Listing& listing,
                                  const Terminal& terminal);

// That table under the heading.
std::string render_functions(const Selection& selection, const Listing& listing,
                             const Terminal& terminal);

std::string render_entries(const Overview& overview, SourceFiles& sources, const Listing& listing,
                           const Terminal& terminal);

std::string render_groups(const Selection& selection, Grouping grouping, const Listing& listing,
                          const Terminal& terminal);

}  // namespace truestack
