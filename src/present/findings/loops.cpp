#include <fmt/core.h>

#include <algorithm>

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

// Whether a loop's other tasks would notice: it is long at once, or a good part of the loop's time.
bool holds_up_loop(const Wording& words, int64_t longest_ns, double total_ns) {
  constexpr int64_t kSlowCallbackNs = 100 * kMillisecond;  // as asyncio's debug mode has it
  double loop_time = 0;
  for (const Findings::Loop& loop : words.findings.loops)
    loop_time = std::max(loop_time, loop.total);
  return longest_ns >= kSlowCallbackNs ||
         (total_ns >= kSlowCallbackNs &&
          total_ns >= kNotableShare * loop_time * words.measure.nanoseconds().value_or(0));
}

// The longest stall that was mostly this blocking call; 0 if there was none.
int64_t longest_block(const Wording& words, const Place& call) {
  for (const Stall& stall : words.findings.stalls) {
    const StallPart& most = stall.parts[0];
    if (most.wait == call.wait && words.places.frame_of(most.stack) == call.frame)
      return stall.duration_ns;
  }
  return 0;
}

bool blocks_loop(const Wording& words) {
  const auto& calls = words.findings.blocking;
  return !calls.empty() && holds_up_loop(words, longest_block(words, calls[0]),
                                         sum_of(calls) * words.measure.nanoseconds().value_or(0));
}

void add_stall(const Wording& words, const Stall& stall, Finding& finding) {
  constexpr size_t kMostParts = 3;
  TextTable::Row& row = words.add_row(finding, words.places.frame_of(stall.parts[0].stack),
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
  if (std::ranges::none_of(words.findings.stalls, [&](const Stall& stall) {
        return holds_up_loop(words, stall.duration_ns, static_cast<double>(stall.total_ns));
      }))
    return;
  Finding finding{"stalls",
                  "Loop stalls: the longest that one callback held the event loop",
                  {{{"longest"}, {"at", 3}, {"times", 1}, {"in all", 2}}, "mostly in"}};
  const size_t rows = words.rows == SIZE_MAX ? words.rows : std::min(words.rows, kUsualRows);
  for (const Stall& stall : first_of(words.findings.stalls, rows)) add_stall(words, stall, finding);
  const auto loop = std::ranges::find(words.findings.loops, words.findings.stalls[0].thread,
                                      &Findings::Loop::thread);
  if (loop != words.findings.loops.end())
    finding.sentences.push_back(fmt::format("Callbacks took {} of the time of thread {}.",
                                            spell_share(loop->in_callbacks, loop->total),
                                            words.spell(loop->thread)));
  const StallPart& worst = words.findings.stalls[0].parts[0];
  finding.headline = fmt::format(
      "The longest loop stall was {}, mostly {}in {}. No other task ran meanwhile.",
      finding.table.rows[0].cells[0], worst.wait == WaitReason::Cpu ? "waiting for a CPU " : "",
      words.spell(words.places.frame_of(worst.stack)));
  if (worst.wait == WaitReason::None) {
    finding.sentences.push_back(
        fmt::format("If that is too long, make {} faster, break it up with awaits, or move it to "
                    "a process pool.",
                    finding.table.rows[0].label.name));
  }
  finding.leads = true;
  if (blocks_loop(words) &&
      longest_block(words, words.findings.blocking[0]) == words.findings.stalls[0].duration_ns)
    finding.headline.clear();
  result.push_back(std::move(finding));
}

void add_blocking_calls(const Wording& words, std::vector<Finding>& result) {
  const double total = sum_of(words.findings.blocking);
  if (!blocks_loop(words)) return;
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
  const int64_t longest_ns = longest_block(words, worst);
  finding.leads = true;
  finding.headline = fmt::format(
      "{} stalls the loop: it blocked for {} in all instead of awaiting{}.",
      words.spell(worst.frame), words.amount(worst.weight),
      longest_ns == 0 ? "" : fmt::format(", in stalls of up to {}", spell_time(longest_ns)));
  finding.sentences = {
      worst.wait == WaitReason::Sleep
          ? "Use 'await asyncio.sleep', or run it with 'await asyncio.to_thread'."
          : "Use an asynchronous counterpart, or run it with 'await asyncio.to_thread'."};
  result.push_back(std::move(finding));
}

void add_idle_loop(const Wording& words, const Overview& overview, std::vector<Finding>& result) {
  const double idle = overview.idle_loop_time;
  if (words.findings.tasks || 2 * idle <= overview.loop_time ||
      !words.lasts(idle, 2 * kNoticeableNs))
    return;
  const std::string share = spell_share(idle, overview.loop_time);
  result.push_back(
      {.kind = "idle_loop",
       .title = fmt::format("An idle event loop: {}, {} of its time", words.amount(idle), share),
       .sentences = {"Its tasks were awaiting, or it had no work.",
                     "'record --tasks' shows what they await."},
       .leads = 2 * idle > overview.active.total,
       .adds_nothing = true});
  Finding& finding = result.back();
  finding.headline = fmt::format("The event loop had nothing to run for {} of its time. {}", share,
                                 finding.sentences[0]);
  // Otherwise that is the next step.
  if (!finding.leads) finding.headline += " " + finding.sentences[1];
}

}  // namespace truestack::wording
