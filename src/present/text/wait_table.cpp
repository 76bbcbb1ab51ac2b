#include "present/text/wait_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/waits/places.h"
#include "base/quantity.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

struct WaitLine {
  FrameId frame{};
  std::string_view cause;
  std::string_view excuse;
  double weight = 0;
};

struct WaitLines {
  std::vector<WaitLine> lines;  // largest first
  std::set<ThreadId> threads;
  double total = 0;
};

// A native function is labelled with its library, which has no lines.
int32_t shown_line_of(const Frame& frame) {
  return frame.source_file == StringId::None ? frame.line : kUnknown;
}

WaitLines sum_waits(const Stacks& stacks, const std::vector<Tally::Row>& waits,
                    const Findings& findings, bool of_idle_threads) {
  std::map<std::tuple<FunctionId, int32_t, std::string_view, std::string_view>, WaitLine> by_place;
  PlaceFinder finder(stacks);
  WaitLines sums;
  for (const Tally::Row& row : waits) {
    if (findings.idle_threads.contains(row.thread) != of_idle_threads) continue;
    const std::string_view excuse = excuse_for(stacks, row.stack, row.wait);
    const FrameId id = excuse.empty() ? finder.frame_of(row.stack) : FrameId::None;
    const std::string_view cause = cause_of_wait(stacks, findings, stacks[id], row.wait);
    by_place
        .try_emplace({stacks[id].function, shown_line_of(stacks[id]), cause, excuse},
                     WaitLine{id, cause, excuse})
        .first->second.weight += row.weight;
    sums.threads.insert(row.thread);
    sums.total += row.weight;
  }
  for (const auto& [place, line] : by_place) sums.lines.push_back(line);
  std::ranges::stable_sort(sums.lines, std::greater{}, &WaitLine::weight);
  return sums;
}

std::string describe_idle_threads(const Profile& profile, const WaitLines& idle) {
  const WaitLine& most = idle.lines.front();
  return fmt::format(
      "Left out: {} ({}), {}in {}",
      format_count(idle.threads.size(), "idle thread", "idle threads"),
      spell_amount(profile.info.measure(), idle.total),
      most.weight < 0.9 * idle.total ? "most " : "",
      most.excuse.empty() ? spell_frame(profile.stacks, most.frame) : std::string(most.excuse));
}

}  // namespace

std::string render_waits(const Profile& profile, const std::vector<Tally::Row>& waits,
                         const Findings& findings, size_t rows, const Terminal& terminal) {
  constexpr size_t kIndent = 19;
  constexpr size_t kFewestRows = 3;
  if (waits.empty()) return "";
  const Stacks& stacks = profile.stacks;
  const WaitLines active = sum_waits(stacks, waits, findings, false);
  const WaitLines idle = sum_waits(stacks, waits, findings, true);
  const bool has_idle = !idle.lines.empty();
  if (has_idle && rows > kFewestRows) --rows;

  const std::string title =
      fmt::format("Waiting: {} over {}", spell_amount(profile.info.measure(), active.total),
                  has_idle ? "the threads that were not idle" : "all threads");
  std::string text = "\n" + terminal.bold(cut_end(title, terminal.width)) + "\n";
  if (!active.lines.empty()) text += terminal.dim("   share  for      in") + "\n";
  for (const WaitLine& line : first_of(active.lines, rows)) {
    const Frame& frame = stacks[line.frame];
    const Label label = line.excuse.empty() ? label_of(stacks, frame.function, shown_line_of(frame))
                                            : Label{std::string(line.excuse)};
    text += fmt::format("  {:>6}  {:<7}  {}\n", spell_share(line.weight, active.total), line.cause,
                        fit(label, terminal, terminal.width - kIndent));
  }
  if (has_idle)
    text +=
        terminal.dim(cut_end("  " + describe_idle_threads(profile, idle), terminal.width)) + "\n";
  return text;
}

}  // namespace truestack
