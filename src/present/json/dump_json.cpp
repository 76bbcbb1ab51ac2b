#include "present/json/dump_json.h"

#include <fmt/core.h>

#include <array>

#include "present/dump/advice.h"
#include "present/dump/verdict_words.h"
#include "present/json/json_values.h"
#include "present/json/report_json.h"
#include "present/text/dump_text.h"

namespace truestack {
namespace {

// In the order of their enums.
constexpr std::array kStates{"running", "ready", "waiting", "stopped"};
constexpr std::array kWaitKinds{"lock",  "rlock",     "import_lock", "native_lock", "file_lock",
                                "join",  "condition", "event",       "barrier",     "semaphore",
                                "queue", "future",    "gil",         "socket",      "pipe",
                                "file",  "poll",      "sleep",       "signal",      "child",
                                "disk",  "other"};
static_assert(kWaitKinds.size() == static_cast<size_t>(WaitKind::Other) + 1);
constexpr std::array kVerdictKinds{
    "crash",     "killed",       "cycle",    "forked_lock", "abandoned_lock", "no_other_thread",
    "full_pipe", "starved_pool", "lost_job", "stopped",     "pool",           "running",
    "waiting",   "idle"};
static_assert(kVerdictKinds.size() == static_cast<size_t>(VerdictKind::Idle) + 1);

// As text, because a JSON reader may keep only 53 bits of a number.
std::optional<std::string> hex(std::optional<uint64_t> address) {
  return address ? std::optional(fmt::format("{:#x}", *address)) : std::nullopt;
}

void write_frame(JsonWriter& json, const Stacks& stacks, const DumpFrame& frame) {
  const Frame& place = stacks[frame.id];
  write_identity(json, stacks, place.function, place.line);
  if (place.source_file != StringId::None) json.field("source_file", stacks[place.source_file]);
  if (!frame.source.empty()) {
    json.field("source", frame.source);
    if (frame.source_may_differ) json.field("source_changed", true);
  }
  if (!frame.locals) return;
  json.key("locals").begin_object();
  for (const DumpVariable& each : *frame.locals) json.field(each.name, each.value);
  json.end_object();
}

void write_frames(JsonWriter& json, const Stacks& stacks, const std::vector<DumpFrame>& frames) {
  write_objects(json, "frames", frames,
                [&](const DumpFrame& frame) { write_frame(json, stacks, frame); });
}

void write_wait(JsonWriter& json, const DumpProcess& process, const Wait& wait) {
  json.field("kind", kWaitKinds.at(static_cast<size_t>(wait.kind)));
  json.field("what", wait.what).field("name", known(wait.name));
  json.field("address", hex(unless(0, wait.address))).field("timed", wait.is_timed);
  write_optional(json, "holder", wait.holder, [&](const Holder& holder) {
    json.field("tid", unless(0, holder.tid));
    json.field("pid", holder.pid == 0 ? process.pid : holder.pid);
    json.field("certain", holder.is_certain);
  });
  json.field("pool", wait.pool);
}

void write_process(JsonWriter& json, const Stacks& stacks, const DumpProcess& process) {
  json.field("pid", process.pid).field("parent_pid", process.parent_pid);
  json.field("command", process.command).field("python", process.python_version);
  write_optional(json, "signal", process.signal, [&](const FatalSignal& signal) {
    json.field("number", signal.number).field("name", signal_name(signal.number));
    json.field("tid", signal.tid).field("sender", signal.sender);
    json.field("address", hex(signal.fault_address));
    write_frames(json, stacks, signal.frames);
  });
  write_objects(json, "threads", process.threads, [&](const DumpThread& thread) {
    json.field("tid", thread.tid).field("name", thread.name);
    json.field("state", kStates.at(static_cast<size_t>(thread.state)));
    json.field("holds_gil", thread.holds_gil);
    write_optional(json, "wait", thread.wait,
                   [&](const Wait& wait) { write_wait(json, process, wait); });
    write_frames(json, stacks, thread.frames);
  });
  json.field("suspended_greenlets", process.suspended_greenlets);
  write_objects(json, "tasks", process.tasks, [&](const DumpTask& task) {
    json.field("name", task.name).field("address", hex(task.address));
    json.field("state", kStates.at(static_cast<size_t>(task.state)));
    json.field("tid", unless(0, task.tid)).field("awaited_by", hex(unless(0, task.awaited_by)));
    write_frames(json, stacks, task.frames);
  });
  write_objects(json, "deadlocks", process.deadlocks, [&](const Deadlock& deadlock) {
    write_array(json, "threads", deadlock.threads);
    json.field("certain", deadlock.is_certain);
    write_array(json, "behind", deadlock.behind);
    json.field("cause", deadlock.is_from_fork ? "fork" : "cycle");
  });
  write_objects(json, "pools", process.pools, [&](const WorkerPool& pool) {
    json.field("type", pool.type);
    write_array(json, "workers", pool.workers);
  });
}

void write_verdict(JsonWriter& json, const Dump& dump, const ThreadWords& threads,
                   const DumpVerdict& verdict) {
  const VerdictWords words(dump, threads, verdict);
  json.field("kind", kVerdictKinds.at(static_cast<size_t>(verdict.kind)));
  json.field("certain", verdict.is_certain).field("summary", words.summary());
  json.field("advice", advice_on(dump, threads.index(), verdict)).field("lead", verdict.lead);
  write_objects(json, "steps", verdict.steps, [&](const VerdictStep& step) {
    json.field("text", words.sentence(step))
        .field("depth", step.depth)
        .field("behind", step.is_behind);
    write_array(json, "threads", step.threads);
    write_array(json, "tasks", step.tasks);
    write_optional(json, "place", step.place,
                   [&](const DumpFrame& frame) { write_frame(json, dump.stacks, frame); });
  });
}

}  // namespace

std::string dump_json(const Dump& dump) {
  const auto write = [&](JsonWriter& json) {
    json.field("schema", 1);
    const ThreadWords threads(dump);
    write_objects(json, "verdicts", dump.verdicts,
                  [&](const DumpVerdict& verdict) { write_verdict(json, dump, threads, verdict); });
    write_objects(json, "processes", dump.processes,
                  [&](const DumpProcess& process) { write_process(json, dump.stacks, process); });
    write_objects(json, "skipped", dump.skipped, [&](const SkippedProcess& each) {
      json.field("pid", each.pid).field("parent_pid", each.parent_pid);
      json.field("command", each.command).field("reason", each.reason);
    });
  };
  return json_object(write) + "\n";
}

}  // namespace truestack
