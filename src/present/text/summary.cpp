#include "present/text/summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/code/origin.h"
#include "analysis/code/plumbing.h"
#include "analysis/selection/census.h"
#include "analysis/totals/function_totals.h"
#include "analysis/waits/places.h"
#include "base/quantity.h"
#include "present/text/quality.h"
#include "present/text/spelling.h"
#include "present/text/wait_table.h"

namespace truestack {
namespace {

// After an empty line, if there are any.
std::string render_headlines(const std::vector<Finding>& findings, const Terminal& terminal) {
  std::string text;
  for (const Finding& finding : findings) text += wrap(finding.headline, terminal.width);
  return text.empty() ? text : "\n" + text;
}

// Where libraries took most of the time, a table of their functions doesn't say what to change.
// This is one line, or nothing.
std::string lines_into_libraries(const Stacks& stacks, const StackWeights& busy,
                                 const Terminal& terminal) {
  constexpr double kSmallestShare = 0.05;
  constexpr size_t kMostLines = 3;
  std::vector<bool> is_library(stacks.function_count());
  for (uint32_t i = 1; i < is_library.size(); ++i)
    is_library[i] = origin_of(stacks, stacks[FunctionId{i}]).is_library();
  PlaceTotals totals(stacks);
  double in_libraries = 0;
  for (uint32_t i = 1; i < busy.by_stack().size(); ++i) {
    if (!is_library[index_of(stacks.innermost_function(StackId{i}))]) continue;
    totals.add(StackId{i}, busy.by_stack()[i]);
    in_libraries += busy.by_stack()[i];
  }
  if (2 * in_libraries <= busy.total()) return "";

  PlaceFinder finder(stacks);
  std::vector<std::string> parts;
  std::string line;
  for (const Findings::Place& place : totals.sorted()) {
    if (place.weight < kSmallestShare * busy.total() || parts.size() == kMostLines) break;
    if (!finder.is_own(stacks[place.frame].function)) continue;
    parts.push_back(fmt::format("{} from {}", spell_share(place.weight, busy.total()),
                                spell_frame(stacks, place.frame)));
    std::string longer = "  In libraries: " + join(parts, ", ");
    if (!line.empty() && display_width(longer) > terminal.width) break;
    line = std::move(longer);
  }
  return line.empty() ? line : cut_end(line, terminal.width) + "\n";
}

}  // namespace

std::string render_findings(const std::vector<Finding>& findings, const Terminal& terminal) {
  std::string text;
  for (const Finding& finding : findings) {
    text += "\n" + terminal.bold(cut_end(finding.title, terminal.width)) + "\n";
    text += finding.table.render(terminal);
    // Without a width to fill, each sentence keeps a line of its own.
    const bool is_wrapped = terminal.width < Terminal::kUnlimited;
    for (const std::string& paragraph :
         is_wrapped ? std::vector{join(finding.sentences, " ")} : finding.sentences)
      text += wrap(paragraph, terminal.width, "  ");
  }
  return text;
}

void Summary::add_sample(const Sample& sample) {
  const uint32_t thread = index_of(sample.thread);
  if (thread >= thread_seen_.size()) thread_seen_.resize(thread + 1);
  thread_seen_[thread] = true;
  if (profile_.info[sample.measure].is_task_time()) return;
  const bool known = sample.state.knows(StateBit::OnCpu);
  knows_cpu_ = knows_cpu_ || known;
  if (known && !sample.state.is(StateBit::OnCpu)) {
    waits_.add(sample);
  } else {
    busy_.add_sample(sample);
  }
}

void Summary::add_memory(const MemoryReading& reading) {
  peak_resident_bytes_ = std::max(peak_resident_bytes_, reading.resident_bytes);
}

std::string Summary::render(const Terminal& terminal, size_t rows, const Findings& findings) const {
  return render_with(
      terminal, rows, findings,
      render_findings(word_findings(profile_, profile_.info.measure(), findings, rows), terminal));
}

std::string Summary::render_briefly(const Terminal& terminal, size_t rows,
                                    const Findings& findings) const {
  constexpr size_t kFewestRows = 3;
  if (profile_.info.mode() == Mode::Tasks) return render(terminal, rows, findings);
  const std::string headlines =
      render_headlines(word_findings(profile_, profile_.info.measure(), findings, rows), terminal);
  // Each of the two tables makes room for half of them.
  const size_t room = (static_cast<size_t>(std::ranges::count(headlines, '\n')) + 1) / 2;
  rows = std::max(rows - std::min(rows, room), kFewestRows);
  return has_plumbing(profile_) ? render_folded(terminal, rows, findings, headlines)
                                : render_with(terminal, rows, findings, headlines);
}

// Folding adds stacks, which must not reach a file that is being written.
std::string Summary::render_folded(const Terminal& terminal, size_t rows, const Findings& findings,
                                   const std::string& worded) const {
  Profile copy = profile_;
  PlumbingFolder folder(copy.stacks);
  Summary folded(copy);
  const std::vector<double>& busy = busy_.by_stack();
  for (uint32_t i = 0; i < busy.size(); ++i) {
    if (busy[i] != 0)
      folded.busy_.add_sample({.weight = busy[i], .stack = folder.fold(StackId{i})});
  }
  for (Sample wait : waits_.rows()) {
    wait.stack = folder.fold(wait.stack);
    folded.waits_.add(wait);
  }
  folded.knows_cpu_ = knows_cpu_;
  folded.thread_seen_ = thread_seen_;
  folded.peak_resident_bytes_ = peak_resident_bytes_;
  return folded.render_with(terminal, rows, findings, worded);
}

std::string Summary::render_with(const Terminal& terminal, size_t rows, const Findings& findings,
                                 const std::string& worded) const {
  std::string text = spell_command(profile_.info.command, terminal.width);
  if (!text.empty()) text = terminal.bold(text) + "\n";
  text += cut_end(heading(), terminal.width) + "\n";
  if (thread_seen_.empty()) text += "\nNo samples.\n";
  text +=
      busy_table(terminal, rows) + render_waits(profile_, waits_.rows(), findings, rows, terminal);
  return text + worded + render_quality(profile_.info, findings.coverage, terminal);
}

std::string Summary::heading() const {
  std::vector<Tally::Row> seen;
  for (uint32_t i = 1; i < thread_seen_.size(); ++i) {
    if (thread_seen_[i]) seen.push_back({{.weight = 0, .thread = ThreadId{i}}});
  }
  const Census census = take_census(profile_, seen, {});
  const size_t processes = std::max<size_t>(census.processes.size(), seen.empty() ? 0 : 1);
  const Info& info = profile_.info;
  std::string text = info.duration_ns ? spell_time(*info.duration_ns) + ", " : "";
  text += fmt::format("{} in {}", format_count(census.thread_count, "thread", "threads"),
                      format_count(processes, "process", "processes"));
  if (peak_resident_bytes_ != 0) {
    text += fmt::format(", {} {}", processes > 1 ? "largest process" : "peak memory",
                        format_bytes(static_cast<double>(peak_resident_bytes_)));
  }
  if (info.mode() != Mode::Wall) text += fmt::format(", {} samples only", name_of(info.mode()));
  return text;
}

std::string Summary::busy_table(const Terminal& terminal, size_t rows) const {
  constexpr size_t kIndent = 18;
  if (busy_.total() == 0) return "";
  const Stacks& stacks = profile_.stacks;
  std::string text =
      "\n" + terminal.bold(fmt::format("{}: {}", knows_cpu_ ? "On CPU" : "Total",
                                       spell_amount(profile_.info.measure(), busy_.total())));
  text += "\n" + terminal.dim("    self   total  function") + "\n";
  const std::string causes = lines_into_libraries(stacks, busy_, terminal);
  if (!causes.empty() && rows > 1) --rows;
  for (const auto& node : function_totals(stacks, busy_)) {
    if (rows-- == 0 || node.self == 0) break;

    text += fmt::format("  {:>6}  {:>6}  {}\n", spell_share(node.self, busy_.total()),
                        spell_share(node.total, busy_.total()),
                        fit(label_of(stacks, node.function), terminal, terminal.width - kIndent));
  }
  return text + causes;
}

}  // namespace truestack
