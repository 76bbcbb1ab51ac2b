#include <fmt/core.h>

#include <algorithm>

#include "base/quantity.h"
#include "present/findings/wording.h"

namespace truestack::wording {
namespace {

// What each library calls things.
struct LoopWords {
  std::string_view tasks;
  std::string_view sleep;
  std::string_view to_thread;
  bool has_greenlets = false;
};

LoopWords loop_words(const Wording& words) {
  switch (library_of_loops(words.stacks)) {
    case LoopLibrary::Trio:
      return {"Trio tasks", "await trio.sleep", "await trio.to_thread.run_sync"};
    case LoopLibrary::Gevent:
      return {"greenlets", "gevent.sleep", "gevent.get_hub().threadpool.apply", true};
    case LoopLibrary::Eventlet:
      return {"greenlets", "eventlet.sleep", "eventlet.tpool.execute", true};
    case LoopLibrary::Asyncio:
      break;
  }
  return {"", "await asyncio.sleep", "await asyncio.to_thread"};
}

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
    finding.sentences.push_back(fmt::format(
        "If that is too long, make {} faster, break it up with {}, or move it to "
        "a process pool.",
        finding.table.rows[0].label.name, loop_words(words).has_greenlets ? "sleep(0)" : "awaits"));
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
  const LoopWords loop = loop_words(words);
  finding.leads = true;
  finding.headline = fmt::format(
      "{} stalls the loop: it blocked for {} in all instead of {}{}.", words.spell(worst.frame),
      words.amount(worst.weight), loop.has_greenlets ? "switching" : "awaiting",
      longest_ns == 0 ? "" : fmt::format(", in stalls of up to {}", spell_time(longest_ns)));
  std::string counterpart = loop.has_greenlets ? "a cooperative counterpart, as patching gives"
                                               : "an asynchronous counterpart";
  if (worst.wait == WaitReason::Sleep) counterpart = fmt::format("'{}'", loop.sleep);
  finding.sentences = {fmt::format("Use {}, or run it with '{}'.", counterpart, loop.to_thread)};
  result.push_back(std::move(finding));
}

void add_idle_loop(const Wording& words, const Overview& overview, std::vector<Finding>& result) {
  const double idle = overview.idle_loop_time;
  if (words.findings.tasks) return;
  const LoopWords loop = loop_words(words);
  if (2 * idle <= overview.loop_time || !words.lasts(idle, 2 * kNoticeableNs)) {
    if (loop.tasks.empty() || (words.findings.loops.empty() && idle == 0)) return;
    const std::string title = fmt::format("This program has {}", loop.tasks);
    result.push_back({.kind = "unrecorded_tasks",
                      .title = title,
                      .headline = title + ", and only the one that runs is shown. 'record --tasks' "
                                          "adds those that wait.",
                      .adds_nothing = true});
    return;
  }
  const std::string share = spell_share(idle, overview.loop_time);
  result.push_back(
      {.kind = "idle_loop",
       .title = fmt::format("An idle event loop: {}, {} of its time", words.amount(idle), share),
       .sentences = {loop.has_greenlets ? "Its greenlets were waiting, or it had no work."
                                        : "Its tasks were awaiting, or it had no work.",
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
