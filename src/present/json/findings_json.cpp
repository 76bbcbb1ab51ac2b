#include "present/json/findings_json.h"

#include "analysis/memory/memory_use.h"
#include "present/findings/first_screen.h"
#include "present/json/json_values.h"
#include "present/json/report_json.h"

namespace truestack {
namespace {

using Place = Findings::Place;

// Each has a whole stack, and there may be one list for every thread.
constexpr size_t kMostPlaces = 100;
constexpr size_t kMostOfOne = 10;

std::string_view task_state(WaitReason wait) {
  if (wait == WaitReason::None) return "running";
  return wait == WaitReason::Child ? "awaiting_tasks" : "waiting";
}

void write_stack(JsonWriter& json, const Stacks& stacks, StackId stack) {
  std::vector<FrameId> frames;
  stacks.unfold(stack, frames);
  write_objects(json, "stack", frames, [&](FrameId id) {
    write_identity(json, stacks, stacks[id].function, stacks[id].line);
  });
}

void write_thread(JsonWriter& json, const Profile& profile, ThreadId id) {
  const Thread& thread = profile.threads[id];
  json.field("pid", unless(0, profile.processes[thread.process].pid));
  json.field("tid", unless(0, thread.tid)).field("thread", known(profile.stacks[thread.name]));
}

JsonWriter& write_place(JsonWriter& json, const Profile& profile, const Place& place) {
  const Frame& frame = profile.stacks[place.frame];
  write_identity(json, profile.stacks, frame.function, frame.line);
  if (place.thread != ThreadId::None) write_thread(json, profile, place.thread);
  write_stack(json, profile.stacks, place.stack);
  return json.field("total", place.weight);
}

void write_task_time(JsonWriter& json, const Selection& selection, const Findings::Tasks& tasks) {
  const std::optional<double> nanoseconds = selection.measure.nanoseconds();
  json.field("total", tasks.total).field("ready", tasks.ready).key("task_seconds");
  nanoseconds ? json.value(tasks.total * *nanoseconds / 1e9) : json.null();
  write_objects(json, "groups", tasks.groups, [&](const Findings::TaskGroup& group) {
    write_identity(json, selection.profile.stacks, group.coroutine);
    json.field("most_at_once", unless(0, group.most_at_once)).field("total", group.weight);
  });
  write_objects(json, "places", first_of(tasks.places, kMostPlaces), [&](const Place& place) {
    write_place(json, selection.profile, place);
    json.field("state", task_state(place.wait)).field("ready", place.ready);
  });
  write_objects(json, "awaits", first_of(tasks.awaits, kMostPlaces), [&](const Place& place) {
    write_place(json, selection.profile, place).field("ready", place.ready);
  });
}

void write_long_wait(JsonWriter& json, const Profile& profile, const LongWait& wait) {
  const Frame& frame = profile.stacks[wait.place];
  write_identity(json, profile.stacks, frame.function, frame.line);
  write_thread(json, profile, wait.thread);
  json.field("wait", name_of(wait.wait)).field("start_ns", wait.start_ns);
  json.field("duration_ns", wait.duration_ns).field("at_least", wait.is_lower_bound);
  json.field("times", wait.sum().times).field("total_ns", wait.sum().total_ns);
}

void write_loops(JsonWriter& json, const Profile& profile, const Findings& findings) {
  write_objects(json, "loops", findings.loops, [&](const Findings::Loop& loop) {
    write_thread(json, profile, loop.thread);
    json.field("total", loop.total).field("in_callbacks", loop.in_callbacks);
  });
  write_objects(json, "stalls", first_of(findings.stalls, kMostPlaces), [&](const Stall& stall) {
    write_thread(json, profile, stall.thread);
    json.field("start_ns", stall.start_ns).field("duration_ns", stall.duration_ns);
    json.field("times", stall.times).field("total_ns", stall.total_ns);
    write_objects(json, "parts", first_of(stall.parts, kMostOfOne), [&](const StallPart& part) {
      json.field("total", part.weight).field("wait", known(name_of(part.wait)));
      write_stack(json, profile.stacks, part.stack);
    });
  });
  write_objects(json, "blocking_calls", first_of(findings.blocking, kMostPlaces),
                [&](const Place& place) {
                  write_place(json, profile, place).field("wait", name_of(place.wait));
                });
}

void write_span(JsonWriter& json, const SteadyGrowth& span) {
  json.field("from_ns", span.from_ns).field("to_ns", span.to_ns).field("bytes", span.bytes);
  json.field("bytes_per_second", span.bytes_per_second());
}

void write_growth(JsonWriter& json, const Profile& profile, const MemoryUse& use) {
  const auto gain_of = [](const MemoryUse::Line& line) { return line.bytes[MemoryUse::kGained]; };
  std::vector<MemoryUse::Line> lines = use.lines;
  std::erase_if(lines, [&](const MemoryUse::Line& line) { return !(gain_of(line) > 0); });
  std::ranges::stable_sort(lines, std::greater{}, gain_of);
  write_optional(json, "heap_growth", use.heap_growth, [&](const SteadyGrowth& span) {
    write_span(json, span);
    write_objects(json, "lines", first_of(lines, kMostPlaces), [&](const MemoryUse::Line& line) {
      const Frame& frame = profile.stacks[line.line.frame];
      write_identity(json, profile.stacks, frame.function, frame.line);
      json.field("bytes", gain_of(line));
    });
  });
  write_objects(json, "resident_growth", use.resident_growth, [&](const ResidentGrowth& growth) {
    write_span(json.field("pid", unless(0, profile.processes[growth.process].pid)), growth.span);
  });
}

}  // namespace

void write_findings(JsonWriter& json, const Selection& selection) {
  const Profile& profile = selection.profile;
  const Findings& findings = selection.findings;
  const auto write_plain_place = [&](const Place& place) { write_place(json, profile, place); };
  const Overview overview(selection);
  write_objects(
      json, "findings", word_all_findings(overview, kMostOfOne), [&](const Finding& finding) {
        json.field("kind", finding.kind).field("title", finding.title);
        json.field("text", join(finding.sentences, " ")).field("headline", known(finding.headline));
      });
  write_optional(json, "native_threads", findings.native_threads, [&](const auto& threads) {
    json.field("total", threads.total);
    write_objects(json, "waits", threads.waits, [&](const Place& place) {
      write_place(json, profile, place).field("wait", name_of(place.wait));
    });
  });
  write_objects(json, "idle_threads", findings.idle_threads,
                [&](ThreadId thread) { write_thread(json, profile, thread); });
  write_optional(json, "tasks", findings.tasks,
                 [&](const auto& tasks) { write_task_time(json, selection, tasks); });
  write_loops(json, profile, findings);
  write_objects(json, "long_waits", first_of(overview.long_waits, kMostPlaces),
                [&](const LongWait& wait) { write_long_wait(json, profile, wait); });
  write_objects(json, "gil", findings.gil, [&](const Findings::GilThread& thread) {
    write_thread(json, profile, thread.thread);
    json.field("total", thread.total)
        .field("holding", thread.holding)
        .field("waiting", thread.waiting);
    write_objects(json, "holders", first_of(thread.holders, kMostOfOne), write_plain_place);
  });
  write_optional(json, "runnable", findings.runnable, [&](const Findings::Runnable& runnable) {
    json.field("total", runnable.total).field("waiting", runnable.waiting);
  });
  write_objects(json, "gc", first_of(findings.collections, kMostPlaces), write_plain_place);
  if (selection.memory_use) write_growth(json, profile, *selection.memory_use);
}

}  // namespace truestack
