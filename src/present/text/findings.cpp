#include "present/text/findings.h"

#include <algorithm>
#include <set>
#include <utility>

#include "present/findings/wording.h"

namespace truestack {
namespace {

bool has_several_processes(const Profile& profile) {
  std::set<int64_t> pids;
  for (uint32_t i = 1; i < profile.threads.size(); ++i)
    pids.insert(profile.processes[profile.threads[ThreadId{i}].process].pid);
  return pids.size() > 1;
}

// The table's first line is its heading, and each row's details go under its line.
std::string render_rows(const Finding& finding, const Terminal& terminal) {
  TextTable table(finding.columns, finding.label_title);
  for (const Finding::Row& row : finding.rows) table.add_row(row.cells, row.label);
  const std::string lines = table.render(terminal);
  size_t end = lines.find('\n') + 1;
  std::string text = lines.substr(0, end);
  for (const Finding::Row& row : finding.rows) {
    const size_t start = std::exchange(end, lines.find('\n', end) + 1);
    text += lines.substr(start, end - start);
    for (const std::string& detail : row.details) text += wrap(detail, terminal.width, "      ");
  }
  return text;
}

}  // namespace

std::vector<Finding> word_findings(const Profile& profile, const Measure& measure,
                                   const Findings& findings, size_t rows) {
  const wording::Wording words{profile,
                               profile.stacks,
                               measure,
                               findings,
                               std::max<size_t>(rows, 1),
                               has_several_processes(profile)};
  std::vector<Finding> result;
  wording::add_losses(words, result);
  wording::add_tasks(words, result);
  wording::add_stalls(words, result);
  wording::add_blocking_calls(words, result);
  wording::add_gil(words, result);
  wording::add_cpu_waits(words, result);
  wording::add_collections(words, result);
  return result;
}

std::string render_headlines(const std::vector<Finding>& findings, const Terminal& terminal) {
  std::string text;
  for (const Finding& finding : findings) text += wrap(finding.headline, terminal.width);
  return text.empty() ? text : "\n" + text;
}

std::string render_findings(const std::vector<Finding>& findings, const Terminal& terminal) {
  std::string text;
  for (const Finding& finding : findings) {
    text += "\n" + terminal.bold(cut_end(finding.title, terminal.width)) + "\n";
    if (!finding.rows.empty()) text += render_rows(finding, terminal);
    // Without a width to fill, each sentence keeps a line of its own.
    const bool is_wrapped = terminal.width < Terminal::kUnlimited;
    for (const std::string& paragraph :
         is_wrapped ? std::vector{join(finding.sentences, " ")} : finding.sentences)
      text += wrap(paragraph, terminal.width, "  ");
  }
  return text;
}

}  // namespace truestack
