#pragma once

#include <array>
#include <string>

#include "analysis/diff/comparison.h"
#include "base/text.h"
#include "present/text/report_text.h"
#include "present/text/text_table.h"

namespace truestack {

// The parts of a comparison's text, for the terminal and for Markdown.
struct ChangeTable : TextTable {
  std::string title;
  size_t all = 0;  // with those beyond the listing's limit
};

std::string describe_total(const Comparison& comparison);

// Those that have rows: functions that grew, edges that grew, functions that shrank.
std::vector<ChangeTable> tabulate_changes(const Comparison& comparison, const Listing& listing);

// What the tables leave unsaid. It may be empty.
std::string describe_others(const Comparison& comparison, const Listing& listing, bool any_changed);

// `names` are those of the two inputs.
std::string render_comparison(const Comparison& comparison, const std::array<std::string, 2>& names,
                              const Listing& listing, const Terminal& terminal);

// Why the gate passed or failed, in sentences. Text from a profile passes through `quote`.
std::vector<std::string> describe_gate(const Comparison& comparison, const Gate& gate,
                                       const GateResult& result,
                                       std::string (*quote)(std::string_view) = printable);

}  // namespace truestack
