#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/waits/findings.h"
#include "model/profile.h"
#include "present/text/text_table.h"

namespace truestack {

// One finding in words. All its text is printable.
struct Finding {
  // lost, native_threads, no_python_frame, tasks, task_groups, stalls, blocking_calls, gil,
  // gil_holders, cpu_wait or gc. Of an overview: empty, idle_loop, unrecorded_tasks, long_waits,
  // imports, no_lines, entries, own_lines, memory, memory_growth
  std::string_view kind;
  std::string title;
  TextTable table;
  std::vector<std::string> sentences;  // what it means, and what to do
  std::string headline;       // all of it in a line; empty if it is minor, or only adds to another
  bool leads = false;         // it is likelier to be the answer than the largest lines are
  bool adds_nothing = false;  // to its headline and the tables of a first screen
};

// Only what is large enough to matter, each with at most `rows`. `measure` is that of the weights.
std::vector<Finding> word_findings(const Profile& profile, const Measure& measure,
                                   const Findings& findings, size_t rows);

}  // namespace truestack
