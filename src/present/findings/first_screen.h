#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/overview/overview.h"
#include "present/findings/finding.h"
#include "source/source_files.h"

namespace truestack {

// The command that would tell most next.
struct NextStep {
  bool records_again = false;        // or else reports on the same profile, with the same filters
  std::vector<std::string> options;  // as on the command line
  std::string purpose;               // "what your tasks await"
};

// What to tell first about a profile, in words. All its text is printable but the options.
struct FirstScreen {
  std::vector<Finding> findings;  // that of `word_memory` is the first, if there is one
  std::optional<Finding> entries;
  std::optional<Finding> lines;  // without those that the entries show
  std::optional<NextStep> next;
};

// Those of word_findings, and then those that need an overview.
std::vector<Finding> word_all_findings(const Overview& overview, size_t rows);

// Each table has at most `rows`.
FirstScreen word_first_screen(const Overview& overview, SourceFiles& sources, size_t rows);

// Where the memory went, in all its modes. Nothing unless memory is to go ahead of time.
std::optional<Finding> word_memory(const Overview& overview, SourceFiles& sources, size_t rows);
std::optional<NextStep> next_step_in_memory(const MemoryUse& use);

// Adds a row with the line's place, its source and what it calls.
void add_own_line(TextTable& table, std::vector<std::string> cells, const Overview& overview,
                  SourceFiles& sources, const OwnLine& line);

// "merge (etl.py:17)", or only the place if its function has no name of its own.
std::string spell_own_line(const Stacks& stacks, FrameId frame);

// All entries, up to `rows`.
Finding word_entries(const Overview& overview, SourceFiles& sources, size_t rows);

// "Left out: 3 idle threads…". Empty if nothing was.
std::string word_idle_waits(const Selection& selection);

// "250 ms sleep". Empty if that is a small part of `spent`.
std::string spell_waiting(const Measure& measure, const Spent& spent);

// What a column of such amounts is called: "time", "bytes".
std::string title_of_amounts(const Measure& measure);

// The place of a frame, with no more than its last folder, and its line of source.
std::string spell_line(const Stacks& stacks, FrameId frame);
std::string source_of(SourceFiles& sources, const Stacks& stacks, FrameId frame);

}  // namespace truestack
