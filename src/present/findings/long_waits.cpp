#include <fmt/core.h>

#include <algorithm>

#include "base/quantity.h"
#include "present/findings/wording.h"

namespace truestack::wording {
namespace {

std::string_view doing_for(WaitReason wait) {
  switch (wait) {
    case WaitReason::Sleep:
      return "slept";
    case WaitReason::Lock:
      return "waited on a lock or queue";
    case WaitReason::Io:
    case WaitReason::Poll:
      return "waited for input or output";
    case WaitReason::Disk:
      return "waited for a disk";
    case WaitReason::Child:
      return "waited for a child process";
    default:
      return "waited";
  }
}

// Whether the line mostly waits more briefly, or runs, so that its total would hide these waits.
bool stands_out(const Wording& words, const Overview& overview, const LongWait& wait) {
  const Frame& place = words.stacks[wait.place];
  const auto line = std::ranges::find_if(overview.lines, [&](const OwnLine& each) {
    return words.stacks[each.frame].function == place.function &&
           words.stacks[each.frame].line == place.line;
  });
  return line != overview.lines.end() &&
         line->spent.total * words.measure.nanoseconds().value_or(0) >
             1.5 * static_cast<double>(wait.sum().total_ns);
}

}  // namespace

void add_long_waits(const Wording& words, const Overview& overview, std::vector<Finding>& result) {
  constexpr size_t kUsualRows = 4;
  Finding finding{"long_waits",
                  "Long waits: the longest that one line of yours waited without a break",
                  {{{"longest"}, {"at", 3}, {"times", 1}, {"in all", 2}, {"for"}}, "in"}};
  for (size_t i = 0; i < overview.long_waits.size(); ++i) {
    const LongWait& wait = overview.long_waits[i];
    const auto [times, total_ns] = wait.sum();
    // One wait of a plain program or a test is told by its line's total.
    const bool holds_up_jobs = i < overview.long_waits_in_entries && !overview.has_tests;
    if (wait.duration_ns < kNoticeableNs || !(holds_up_jobs || stands_out(words, overview, wait)))
      continue;
    if (words.rows != SIZE_MAX && finding.table.rows.size() == std::min(words.rows, kUsualRows))
      break;
    words.add_row(finding, wait.place,
                  {(wait.is_lower_bound ? "≥ " : "") + spell_time(wait.duration_ns),
                   spell_time(wait.start_ns), format_count(times), spell_time(total_ns),
                   std::string(name_of(wait.wait))});
    if (!finding.headline.empty()) continue;
    finding.leads = true;
    finding.headline = fmt::format(
        "Longest wait: {} {} for {}{} without a break, {} into the recording. {}",
        words.spell(wait.place), doing_for(wait.wait), wait.is_lower_bound ? "at least " : "",
        spell_time(wait.duration_ns), spell_time(wait.start_ns),
        times > 1 ? fmt::format("It had {} such waits.", format_count(times))
                  : "That happened once.");
  }
  if (finding.table.rows.empty()) return;
  finding.adds_nothing = finding.table.rows.size() == 1;
  finding.sentences = {"'times' and 'in all' count the waits that were at least half as long."};
  result.push_back(std::move(finding));
}

}  // namespace truestack::wording
