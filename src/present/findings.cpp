#include "present/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <span>

#include "analysis/origin.h"
#include "analysis/places.h"
#include "base/quantity.h"
#include "base/text.h"

namespace truestack {
namespace {

using Place = Findings::Place;

// Less is noise, or not worth a reader's time.
constexpr double kSmallestShare = 0.01;
constexpr double kShortestTimeNs = 10 * kMillisecond;
constexpr double kNotableShare = 0.05;
constexpr double kOverloadedShare = 0.2;

struct KnownWait {
  std::string_view file, function, doing, advice;
};

constexpr std::array<KnownWait, 8> kKnownWaits{{
    {"asyncio/locks.py", "Semaphore.acquire", "waiting for a semaphore",
     "Raise the semaphore's limit, or hold it for less time."},
    {"asyncio/locks.py", "Lock.acquire", "waiting for a lock",
     "Hold the lock for less time, or split it."},
    {"asyncio/locks.py", "Event.wait", "waiting for an event", ""},
    {"asyncio/locks.py", "Condition.wait", "waiting on a condition", ""},
    {"asyncio/queues.py", "Queue.put", "waiting for room in a queue",
     "Its consumers are too slow or too few."},
    {"asyncio/queues.py", "Queue.get", "waiting on an empty queue",
     "Those tasks are idle: if that is too slow, look at what fills the queue."},
    {"asyncio/tasks.py", "sleep", "in asyncio.sleep", ""},
    {"asyncio/streams.py", "StreamReader._wait_for_data", "waiting for data from a connection", ""},
}};

double sum_of(const std::vector<Place>& places) {
  return std::accumulate(places.begin(), places.end(), 0.0,
                         [](double sum, const Place& place) { return sum + place.weight; });
}

// As a task does that has not started, or that yields with sleep(0).
bool only_queues(const Place& place) { return place.ready >= (1 - kNotableShare) * place.weight; }

std::string spell_time(int64_t nanoseconds) {
  return format_duration(static_cast<double>(nanoseconds));
}

// "a", "a and b", "a, b and c"
std::string spell_list(std::vector<std::string> names) {
  const std::string last = std::move(names.back());
  names.pop_back();
  return names.empty() ? last : join(names, ", ") + " and " + last;
}

class Wording {
 public:
  Wording(const Profile& profile, const Unit& unit, const Findings& findings, size_t rows)
      : profile_(profile), stacks_(profile.stacks), unit_(unit), findings_(findings), rows_(rows) {
    std::set<int64_t> pids;
    for (uint32_t i = 1; i < profile.threads.size(); ++i)
      pids.insert(profile.processes[profile.threads[ThreadId{i}].process].pid);
    has_several_processes_ = pids.size() > 1;
  }

  std::vector<Finding> all() && {
    add_tasks();
    add_stalls();
    add_blocking_calls();
    add_gil();
    add_collections();
    return std::move(result_);
  }

 private:
  bool matters(double weight, double whole) const {
    return weight > 0 && weight >= kSmallestShare * whole &&
           (!unit_.nanoseconds || weight * *unit_.nanoseconds >= kShortestTimeNs);
  }

  // The first of `places` that are worth a row.
  std::span<const Place> shown(const std::vector<Place>& places) const {
    const double total = sum_of(places);
    const auto count = static_cast<size_t>(std::ranges::count_if(
        places, [&](const Place& place) { return place.weight >= kSmallestShare * total; }));
    return std::span(places).first(std::min({std::max<size_t>(count, 1), rows_, places.size()}));
  }

  Finding::Row row_at(FrameId id, std::vector<std::string> cells) const {
    const Frame& frame = stacks_[id];
    return {std::move(cells), label_of(stacks_, frame.function, frame.line), frame.function};
  }

  // "handle (app.py:12)"
  std::string spell(FrameId id) const {
    const Frame& frame = stacks_[id];
    const Function& function = stacks_[frame.function];
    std::string name = label_of(stacks_, frame.function).name;
    if (function.file == StringId::None) return name;
    return fmt::format("{} ({})", name,
                       spell_path(std::string(base_name(stacks_[function.file])), frame.line));
  }

  std::string spell(ThreadId id) const {
    const Thread& thread = profile_.threads[id];
    const std::string name = thread.name == StringId::None ? std::to_string(thread.tid)
                                                           : printable(stacks_[thread.name]);
    const int64_t pid = profile_.processes[thread.process].pid;
    return has_several_processes_ && pid != 0 ? fmt::format("{} (pid {})", name, pid) : name;
  }

  // From the callback inwards, if it is in one, with runs of library frames left out.
  std::string spell_stack(StackId stack) const {
    constexpr size_t kMostFrames = 6;
    const FrameId telling = telling_frame(stacks_, stack);
    std::vector<std::string> parts;
    for (StackId at = stack; at != StackId::None; at = stacks_[at].caller) {
      const Function& function = stacks_[stacks_.innermost_function(at)];
      if (at != stack && calls_callbacks(stacks_, function)) break;
      const bool is_shown =
          parts.size() < kMostFrames && (at == stack || stacks_[at].frame == telling ||
                                         !origin_of(stacks_, function).is_library());
      if (is_shown) parts.push_back(spell(stacks_[at].frame));
      if (!is_shown && parts.back() != "…") parts.emplace_back("…");
    }
    if (parts.size() > 1 && parts.back() == "…") parts.pop_back();
    std::ranges::reverse(parts);
    return join(parts, " > ");
  }

  const KnownWait* known_wait(const Place& place) const {
    const Function& function = stacks_[stacks_.innermost_function(place.stack)];
    const auto* found = std::ranges::find_if(kKnownWaits, [&](const KnownWait& known) {
      return stacks_[function.name] == known.function &&
             stacks_[function.file].ends_with(known.file);
    });
    return place.wait != WaitReason::Other || only_queues(place) || found == kKnownWaits.end()
               ? nullptr
               : found;
  }

  std::string awaited_in(const Place& place) const {
    if (place.wait == WaitReason::None) return "(running)";
    if (only_queues(place)) return "its turn";
    if (place.wait == WaitReason::Child) return "other tasks";
    const FunctionId innermost = stacks_.innermost_function(place.stack);
    if (innermost == stacks_[place.frame].function) return "a future";
    return cut_start(label_of(stacks_, innermost).name, 28);
  }

  std::string doing_in(const Place& place) const {
    if (const KnownWait* known = known_wait(place)) return std::string(known->doing);
    if (place.wait == WaitReason::None) return "running";
    if (only_queues(place)) return "ready, but waiting for a turn on the loop";
    return "waiting for " + awaited_in(place);
  }

  void explain_tasks(Finding& finding) const {
    const Findings::Tasks& tasks = *findings_.tasks;
    for (const Place& place : tasks.places) {
      if (place.wait == WaitReason::Child) continue;  // their own waits are the explanation
      if (place.weight < kNotableShare * tasks.total) break;
      const char* lead =
          2 * place.weight > tasks.total ? "Most task time" : "The largest part of task time";
      const bool is_first = finding.sentences.empty();
      finding.sentences.push_back(
          fmt::format("{} ({}) is spent in {}, {}.", is_first ? lead : "The next most",
                      spell_share(place.weight, tasks.total), spell(place.frame), doing_in(place)));
      if (!is_first) break;
      if (const KnownWait* known = known_wait(place); known != nullptr && !known->advice.empty())
        finding.sentences.emplace_back(known->advice);
    }
    if (tasks.ready < kOverloadedShare * tasks.total) return;
    finding.sentences.push_back(fmt::format(
        "For {} of their time, tasks could have gone on but the loop was busy: do less in its "
        "callbacks, or use more processes.",
        spell_share(tasks.ready, tasks.total)));
  }

  void add_tasks() {
    if (!findings_.tasks) return;
    const Findings::Tasks& tasks = *findings_.tasks;
    if (tasks.total == 0) {
      result_.push_back({.kind = "tasks",
                         .title = "Tasks: no asyncio tasks were seen",
                         .headline = "Tasks: no asyncio tasks were seen."});
      return;
    }
    Unit unit = unit_;
    unit.is_task_time = true;
    Finding waits{"tasks",
                  fmt::format("Tasks: {}, summed over all tasks", spell_amount(unit, tasks.total)),
                  {{"share"}, {"time", 1}, {"waiting for"}},
                  "in"};
    for (const Place& place : shown(tasks.places)) {
      waits.rows.push_back(
          row_at(place.frame, {spell_share(place.weight, tasks.total),
                               spell_number(unit, place.weight), awaited_in(place)}));
    }
    explain_tasks(waits);
    waits.headline = fmt::format("Tasks: {}. {}", spell_amount(unit, tasks.total),
                                 waits.sentences.empty() ? "" : waits.sentences.front());
    result_.push_back(std::move(waits));

    Finding groups{
        "task_groups", "Tasks by coroutine", {{"share"}, {"time", 1}, {"at once"}}, "coroutine"};
    for (const Findings::TaskGroup& group : tasks.groups) {
      if (groups.rows.size() == rows_) break;
      if (group.weight < kSmallestShare / 10 * tasks.total && !groups.rows.empty()) break;
      groups.rows.push_back(
          {{spell_share(group.weight, tasks.total), spell_number(unit, group.weight),
            group.most_at_once == 0 ? "" : format_count(group.most_at_once, "task", "tasks")},
           label_of(stacks_, group.coroutine),
           group.coroutine});
    }
    result_.push_back(std::move(groups));
  }

  static std::string state_in(WaitReason wait) {
    if (wait == WaitReason::None) return "on CPU";
    if (wait == WaitReason::Cpu) return "waiting for a CPU";
    if (wait == WaitReason::Gil) return "waiting for the GIL";
    return fmt::format("blocked ({})", name_of(wait));
  }

  Finding::Row row_of(const Stall& stall) const {
    constexpr size_t kMostParts = 3;
    Finding::Row row = row_at(telling_frame(stacks_, stall.parts[0].stack),
                              {spell_time(stall.duration_ns), spell_time(stall.start_ns),
                               format_count(stall.times), spell_time(stall.total_ns)});
    if (findings_.loops.size() > 1) row.details.push_back("on thread " + spell(stall.thread));
    for (const StallPart& part :
         std::span(stall.parts).first(std::min(stall.parts.size(), kMostParts))) {
      if (part.weight < 2 * kNotableShare * stall.parts[0].weight) break;
      row.details.push_back(fmt::format("{} {}: {}", spell_amount(unit_, part.weight),
                                        state_in(part.wait), spell_stack(part.stack)));
    }
    return row;
  }

  void add_stalls() {
    constexpr size_t kUsualRows = 4;
    if (findings_.stalls.empty()) return;
    Finding finding{"stalls",
                    "Loop stalls: the longest that one callback held the event loop",
                    {{"longest"}, {"at", 3}, {"times", 1}, {"in all", 2}},
                    "mostly in"};
    for (const Stall& stall : findings_.stalls) {
      if (finding.rows.size() == (rows_ == SIZE_MAX ? rows_ : std::min(rows_, kUsualRows))) break;
      finding.rows.push_back(row_of(stall));
    }
    const auto loop =
        std::ranges::find(findings_.loops, findings_.stalls[0].thread, &Findings::Loop::thread);
    finding.sentences = {"No other task of a loop runs during a stall."};
    if (loop != findings_.loops.end())
      finding.sentences.push_back(fmt::format("Callbacks took {} of the time of thread {}.",
                                              spell_share(loop->in_callbacks, loop->total),
                                              spell(loop->thread)));
    const StallPart& worst = findings_.stalls[0].parts[0];
    finding.headline =
        fmt::format("The longest loop stall was {}, mostly in {}.", finding.rows[0].cells[0],
                    spell(telling_frame(stacks_, worst.stack)));
    if (worst.wait == WaitReason::None) {
      finding.sentences.push_back(
          fmt::format("If that is too long, make {} faster, break it up with awaits, or move it to "
                      "a process pool.",
                      finding.rows[0].label.name));
    }
    if (!findings_.tasks)
      finding.sentences.emplace_back("'record --tasks' shows what tasks await.");
    result_.push_back(std::move(finding));
  }

  void add_blocking_calls() {
    const double total = sum_of(findings_.blocking);
    if (!matters(total, 0)) return;
    Finding finding{"blocking_calls",
                    fmt::format("Blocking calls: {} for which the event loop stood still",
                                spell_amount(unit_, total)),
                    {{"share"}, {"time", 1}, {"for"}},
                    "in"};
    for (const Place& place : shown(findings_.blocking)) {
      finding.rows.push_back(
          row_at(place.frame, {spell_share(place.weight, total), spell_number(unit_, place.weight),
                               std::string(name_of(place.wait))}));
    }
    const Place& worst = findings_.blocking.front();
    finding.headline = fmt::format("{} stalls the loop: it blocked for {} in all.",
                                   spell(worst.frame), spell_amount(unit_, worst.weight));
    finding.sentences = {
        fmt::format("{} stalls the loop: it blocks the thread instead of awaiting.",
                    spell(worst.frame)),
        worst.wait == WaitReason::Sleep
            ? "Use 'await asyncio.sleep', or run it with 'await asyncio.to_thread'."
            : "Use an asynchronous counterpart, or run it with 'await asyncio.to_thread'."};
    result_.push_back(std::move(finding));
  }

  std::string blame(const Findings::GilThread& waiter) const {
    const Place& top = waiter.holders.front();
    std::set<ThreadId> holders;
    double in_function = 0;
    for (const Place& place : waiter.holders) {
      if (stacks_[place.frame].function != stacks_[top.frame].function) continue;
      in_function += place.weight;
      holders.insert(place.thread);
    }
    return fmt::format("{} held it for {} of that, in {}.",
                       holders.size() == 1 ? "Thread " + spell(top.thread)
                                           : format_count(holders.size(), "thread", "threads"),
                       spell_share(in_function, waiter.waiting), spell(top.frame));
  }

  void add_gil() {
    constexpr size_t kMostNamed = 4;
    const auto& threads = findings_.gil;
    const auto waiter = std::ranges::find_if(threads, [&](const Findings::GilThread& thread) {
      return matters(thread.waiting, thread.total);
    });
    if (waiter == threads.end()) return;
    Finding finding{
        "gil", "", {{"waiting", 1}, {"waiting%"}, {"holding", 2}, {"holding%"}}, "thread"};
    double total = 0;
    std::vector<std::string> bystanders;
    std::vector<const Findings::GilThread*> involved;
    for (const Findings::GilThread& thread : threads) {
      total += thread.waiting;
      if (matters(thread.waiting, thread.total) || matters(thread.holding, thread.total)) {
        involved.push_back(&thread);
      } else {
        bystanders.push_back(spell(thread.thread));
      }
    }
    for (const auto* thread : std::span(involved).first(std::min(involved.size(), rows_))) {
      finding.rows.push_back(
          {{spell_number(unit_, thread->waiting), spell_share(thread->waiting, thread->total),
            spell_number(unit_, thread->holding), spell_share(thread->holding, thread->total)},
           {spell(thread->thread)}});
    }
    finding.title = fmt::format("The GIL: threads waited {} for it", spell_amount(unit_, total));
    finding.sentences = {
        "Only the thread that holds the GIL can run Python code.",
        fmt::format("Thread {} waited for it for {} of its time.", spell(waiter->thread),
                    spell_share(waiter->waiting, waiter->total))};
    finding.headline =
        fmt::format("Thread {} waited for the GIL for {} of its time.", spell(waiter->thread),
                    spell_share(waiter->waiting, waiter->total));
    if (!waiter->holders.empty())
      finding.headline += " " + finding.sentences.emplace_back(blame(*waiter));
    if (!waiter->holders.empty() && waiter->waiting >= kNotableShare * waiter->total) {
      finding.sentences.emplace_back(
          "Move that work to another process, or into code that releases the GIL.");
    }
    if (!bystanders.empty()) {
      finding.sentences.push_back(fmt::format(
          "{} hardly held it or waited for it.",
          bystanders.size() > kMostNamed
              ? format_count(bystanders.size()) + " other threads"
              : (bystanders.size() == 1 ? "Thread " : "Threads ") + spell_list(bystanders)));
    }
    result_.push_back(std::move(finding));
    add_gil_holders(total);
  }

  void add_gil_holders(double waiting) {
    if (findings_.gil_holders.empty()) return;
    Finding finding{"gil_holders",
                    "Holding the GIL while others waited",
                    {{"share"}, {"waited", 1}, {"thread"}},
                    "in"};
    for (const Place& place : shown(findings_.gil_holders)) {
      Finding::Row& row = finding.rows.emplace_back(row_at(
          place.frame, {spell_share(place.weight, waiting), spell_number(unit_, place.weight),
                        cut_end(spell(place.thread), 28)}));
      std::string stack = spell_stack(place.stack);
      if (stack != spell(place.frame)) row.details.push_back(std::move(stack));
    }
    result_.push_back(std::move(finding));
  }

  void add_collections() {
    const double total = sum_of(findings_.collections);
    if (!matters(total, findings_.busy)) return;
    Finding finding{"gc",
                    fmt::format("Garbage collection: {}, {} of the busy time",
                                spell_amount(unit_, total), spell_share(total, findings_.busy)),
                    {{"share"}, {"time", 1}},
                    "set off by"};
    for (const Place& place : shown(findings_.collections)) {
      finding.rows.push_back(row_at(
          place.frame, {spell_share(place.weight, total), spell_number(unit_, place.weight)}));
    }
    if (total >= kNotableShare * findings_.busy) {
      finding.headline = finding.title + ".";
      finding.sentences = {
          fmt::format("{} sets off the most.", spell(findings_.collections.front().frame)),
          "Unless it calls gc.collect(), it does so by making many objects: make fewer, or see "
          "gc.freeze() and gc.set_threshold()."};
    }
    result_.push_back(std::move(finding));
  }

  const Profile& profile_;
  const Stacks& stacks_;
  const Unit& unit_;
  const Findings& findings_;
  size_t rows_;
  bool has_several_processes_ = false;
  std::vector<Finding> result_;
};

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

std::vector<Finding> word_findings(const Profile& profile, const Unit& unit,
                                   const Findings& findings, size_t rows) {
  return Wording(profile, unit, findings, std::max<size_t>(rows, 1)).all();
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
