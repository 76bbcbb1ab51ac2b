#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/quantity.h"
#include "present/findings/wording.h"

namespace truestack::wording {
namespace {

constexpr double kOverloadedShare = 0.2;

struct KnownWait {
  std::string_view file, function, doing, advice;
};

constexpr std::string_view kForSemaphore = "Raise the semaphore's limit, or hold it for less time.";
constexpr std::string_view kForLock = "Hold the lock for less time, or split it.";

constexpr std::array<KnownWait, 14> kKnownWaits{{
    {"trio/_sync.py", "Semaphore.acquire", "waiting for a semaphore", kForSemaphore},
    {"trio/_sync.py", "_LockImpl.acquire", "waiting for a lock", kForLock},
    {"trio/_sync.py", "Event.wait", "waiting for an event", ""},
    {"trio/_timeouts.py", "sleep", "in trio.sleep", ""},
    {"gevent/hub.py", "sleep", "in a sleep", ""},
    {"eventlet/greenthread.py", "sleep", "in a sleep", ""},
    {"asyncio/locks.py", "Semaphore.acquire", "waiting for a semaphore", kForSemaphore},
    {"asyncio/locks.py", "Lock.acquire", "waiting for a lock", kForLock},
    {"asyncio/locks.py", "Event.wait", "waiting for an event", ""},
    {"asyncio/locks.py", "Condition.wait", "waiting on a condition", ""},
    {"asyncio/queues.py", "Queue.put", "waiting for room in a queue",
     "Its consumers are too slow or too few."},
    {"asyncio/queues.py", "Queue.get", "waiting on an empty queue",
     "Those tasks are idle: if that is too slow, look at what fills the queue."},
    {"asyncio/tasks.py", "sleep", "in asyncio.sleep", ""},
    {"asyncio/streams.py", "StreamReader._wait_for_data", "waiting for data from a connection", ""},
}};

// As a task does that has not started, or that yields with sleep(0).
bool only_queues(const Place& place) { return place.ready >= (1 - kNotableShare) * place.weight; }

const KnownWait* known_wait(const Wording& words, const Place& place) {
  const Function& function = words.stacks[awaited_function(words.stacks, place.stack)];
  const auto* found = std::ranges::find_if(kKnownWaits, [&](const KnownWait& known) {
    return words.stacks[function.name] == known.function &&
           words.stacks[function.file].ends_with(known.file);
  });
  return place.wait != WaitReason::Other || only_queues(place) || found == kKnownWaits.end()
             ? nullptr
             : found;
}

std::string awaited_in(const Wording& words, const Place& place) {
  if (place.wait == WaitReason::None) return "(running)";
  if (only_queues(place)) return "its turn";
  if (place.wait == WaitReason::Child) return "other tasks";
  const FunctionId innermost = awaited_function(words.stacks, place.stack);
  if (innermost == words.stacks[place.frame].function)
    return library_of_loops(words.stacks) == LoopLibrary::Asyncio ? "a future" : "a switch";
  return cut_start(label_of(words.stacks, innermost).name, 28);
}

std::string doing_in(const Wording& words, const Place& place) {
  if (const KnownWait* known = known_wait(words, place)) return std::string(known->doing);
  if (place.wait == WaitReason::None) return "running";
  if (only_queues(place)) return "ready, but waiting for a turn on the loop";
  return "waiting for " + awaited_in(words, place);
}

// `whole` is what `places` add up to, and `of_what` its name.
void explain_tasks(const Wording& words, const std::vector<Place>& places, double whole,
                   std::string_view of_what, Finding& finding) {
  const Findings::Tasks& tasks = *words.findings.tasks;
  for (const Place& place : places) {
    if (place.wait == WaitReason::Child) continue;  // their own waits are the explanation
    if (place.weight < kNotableShare * whole) break;
    finding.sentences.push_back(fmt::format("{} of {} ({}) is spent in {}, {}.",
                                            2 * place.weight > whole ? "Most" : "The largest part",
                                            of_what, spell_share(place.weight, whole),
                                            words.spell(place.frame), doing_in(words, place)));
    if (const KnownWait* known = known_wait(words, place);
        known != nullptr && !known->advice.empty())
      finding.sentences.emplace_back(known->advice);
    break;
  }
  if (tasks.ready < kOverloadedShare * tasks.total) return;
  finding.sentences.push_back(fmt::format(
      "For {} of their time, tasks could have gone on but the loop was busy: do less in its "
      "callbacks, or use more processes.",
      spell_share(tasks.ready, tasks.total)));
}

}  // namespace

void add_tasks(const Wording& words, std::vector<Finding>& result) {
  if (!words.findings.tasks) return;
  const Findings::Tasks& tasks = *words.findings.tasks;
  if (tasks.total == 0) {
    result.push_back({.kind = "tasks",
                      .title = "Tasks: no tasks or greenlets were seen",
                      .headline = "Tasks: no tasks or greenlets were seen."});
    return;
  }
  Measure measure = words.measure;
  measure.mode = Mode::Tasks;
  const bool has_awaits = !tasks.awaits.empty();
  const std::vector<Place>& places = has_awaits ? tasks.awaits : tasks.places;
  const double whole = has_awaits ? sum_of(places) : tasks.total;
  Finding waits{"tasks",
                fmt::format("{}: {}, summed over all tasks", has_awaits ? "Your awaits" : "Tasks",
                            spell_amount(measure, whole)),
                {{{"share"}, {"time", 1}, {"waiting for"}}, "in"}};
  for (const Place& place : words.shown(places)) {
    words.add_row(waits, place.frame,
                  {spell_share(place.weight, whole), spell_number(measure, place.weight),
                   awaited_in(words, place)});
  }
  explain_tasks(words, places, whole, has_awaits ? "your awaiting" : "the task time", waits);
  waits.headline = waits.sentences.empty() ? waits.title + "." : waits.sentences.front();
  waits.leads = true;
  result.push_back(std::move(waits));

  Finding groups{"task_groups",
                 fmt::format("Tasks by coroutine: {}", spell_amount(measure, tasks.total)),
                 {{{"share"}, {"time", 1}, {"at once"}}, "coroutine"}};
  for (const Findings::TaskGroup& group : first_of(tasks.groups, words.rows)) {
    if (group.weight < kSmallestShare / 10 * tasks.total && !groups.table.rows.empty()) break;
    groups.table.add_row(
        {spell_share(group.weight, tasks.total), spell_number(measure, group.weight),
         group.most_at_once == 0 ? "" : format_count(group.most_at_once, "task", "tasks")},
        label_of(words.stacks, group.coroutine), group.coroutine);
  }
  result.push_back(std::move(groups));
}

}  // namespace truestack::wording
