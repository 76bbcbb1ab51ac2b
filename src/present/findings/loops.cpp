#include <fmt/core.h>

#include <algorithm>

#include "analysis/waits/places.h"
#include "base/quantity.h"
#include "present/findings/wording.h"

namespace truestack::wording {
namespace {

std::string state_in(WaitReason wait) {
  if (wait == WaitReason::None) return "on CPU";
  if (wait == WaitReason::Cpu) return "waiting for a CPU";
  if (wait == WaitReason::Gil) return "waiting for the GIL";
  return fmt::format("blocked ({})", name_of(wait));
}

void add_stall(const Wording& words, const Stall& stall, Finding& finding) {
  constexpr size_t kMostParts = 3;
  TextTable::Row& row = words.add_row(finding, telling_frame(words.stacks, stall.parts[0].stack),
                                      {spell_time(stall.duration_ns), spell_time(stall.start_ns),
                                       format_count(stall.times), spell_time(stall.total_ns)});
  if (words.findings.loops.size() > 1)
    row.details.push_back("on thread " + words.spell(stall.thread));
  for (const StallPart& part : first_of(stall.parts, kMostParts)) {
    if (part.weight < 2 * kNotableShare * stall.parts[0].weight) break;
    row.details.push_back(fmt::format("{} {}: {}", words.amount(part.weight), state_in(part.wait),
                                      words.spell_stack(part.stack)));
  }
}

}  // namespace

void add_stalls(const Wording& words, std::vector<Finding>& result) {
  constexpr size_t kUsualRows = 4;
  if (words.findings.stalls.empty()) return;
  Finding finding{"stalls",
                  "Loop stalls: the longest that one callback held the event loop",
                  {{{"longest"}, {"at", 3}, {"times", 1}, {"in all", 2}}, "mostly in"}};
  const size_t rows = words.rows == SIZE_MAX ? words.rows : std::min(words.rows, kUsualRows);
  for (const Stall& stall : first_of(words.findings.stalls, rows)) add_stall(words, stall, finding);
  const auto loop = std::ranges::find(words.findings.loops, words.findings.stalls[0].thread,
                                      &Findings::Loop::thread);
  finding.sentences = {"No other task of a loop runs during a stall."};
  if (loop != words.findings.loops.end())
    finding.sentences.push_back(fmt::format("Callbacks took {} of the time of thread {}.",
                                            spell_share(loop->in_callbacks, loop->total),
                                            words.spell(loop->thread)));
  const StallPart& worst = words.findings.stalls[0].parts[0];
  finding.headline =
      fmt::format("The longest loop stall was {}, mostly {}in {}.", finding.table.rows[0].cells[0],
                  worst.wait == WaitReason::Cpu ? "waiting for a CPU " : "",
                  words.spell(telling_frame(words.stacks, worst.stack)));
  if (worst.wait == WaitReason::None) {
    finding.sentences.push_back(
        fmt::format("If that is too long, make {} faster, break it up with awaits, or move it to "
                    "a process pool.",
                    finding.table.rows[0].label.name));
  }
  if (!words.findings.tasks)
    finding.sentences.emplace_back("'record --tasks' shows what tasks await.");
  result.push_back(std::move(finding));
}

void add_blocking_calls(const Wording& words, std::vector<Finding>& result) {
  const double total = sum_of(words.findings.blocking);
  if (!words.matters(total, 0)) return;
  Finding finding{
      "blocking_calls",
      fmt::format("Blocking calls: {} for which the event loop stood still", words.amount(total)),
      {{{"share"}, {"time", 1}, {"for"}}, "in"}};
  for (const Place& place : words.shown(words.findings.blocking)) {
    words.add_row(finding, place.frame,
                  {spell_share(place.weight, total), words.number(place.weight),
                   std::string(name_of(place.wait))});
  }
  const Place& worst = words.findings.blocking.front();
  finding.headline = fmt::format("{} stalls the loop: it blocked for {} in all.",
                                 words.spell(worst.frame), words.amount(worst.weight));
  finding.sentences = {
      fmt::format("{} stalls the loop: it blocks the thread instead of awaiting.",
                  words.spell(worst.frame)),
      worst.wait == WaitReason::Sleep
          ? "Use 'await asyncio.sleep', or run it with 'await asyncio.to_thread'."
          : "Use an asynchronous counterpart, or run it with 'await asyncio.to_thread'."};
  result.push_back(std::move(finding));
}

}  // namespace truestack::wording
