#include "present/json/dump_json.h"

#include <fmt/core.h>

#include <array>

#include "base/json_writer.h"
#include "present/json/json_values.h"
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

// As text, because a JSON reader may keep only 53 bits of a number.
std::string hex(uint64_t address) { return fmt::format("{:#x}", address); }

class ProcessJson {
 public:
  ProcessJson(JsonWriter& json, const Stacks& stacks, const DumpProcess& process)
      : json_(json), stacks_(stacks), process_(process) {}

  void write() {
    json_.begin_object().field("pid", process_.pid).field("parent_pid", process_.parent_pid);
    json_.field("command", process_.command).field("python", process_.python_version);
    add_signal();
    json_.key("threads").begin_array();
    for (const DumpThread& thread : process_.threads) add_thread(thread);
    json_.end_array().key("tasks").begin_array();
    for (const DumpTask& task : process_.tasks) add_task(task);
    json_.end_array().key("deadlocks").begin_array();
    for (const Deadlock& deadlock : process_.deadlocks) {
      json_.begin_object();
      add_tids("threads", deadlock.threads);
      json_.field("certain", deadlock.is_certain);
      add_tids("behind", deadlock.behind);
      json_.end_object();
    }
    json_.end_array().end_object();
  }

 private:
  void add_tids(std::string_view key, const std::vector<int64_t>& tids) {
    json_.key(key).begin_array();
    for (const int64_t tid : tids) json_.value(tid);
    json_.end_array();
  }

  void add_signal() {
    json_.key("signal");
    if (const auto& signal = process_.signal) {
      json_.begin_object()
          .field("number", signal->number)
          .field("name", signal_name(signal->number));
      json_.field("tid", signal->tid).field("sender", signal->sender);
      json_.field("address", signal->fault_address ? std::optional(hex(*signal->fault_address))
                                                   : std::nullopt);
      json_.end_object();
    } else {
      json_.null();
    }
  }

  void add_thread(const DumpThread& thread) {
    json_.begin_object().field("tid", thread.tid).field("name", thread.name);
    json_.field("state", kStates.at(static_cast<size_t>(thread.state)));
    json_.field("holds_gil", thread.holds_gil).key("wait");
    if (thread.wait) {
      add_wait(*thread.wait);
    } else {
      json_.null();
    }
    add_frames(thread.frames);
    json_.end_object();
  }

  void add_wait(const Wait& wait) {
    json_.begin_object().field("kind", kWaitKinds.at(static_cast<size_t>(wait.kind)));
    json_.field("what", wait.what).field("name", known(wait.name));
    json_.field("address", wait.address == 0 ? std::nullopt : std::optional(hex(wait.address)));
    json_.field("timed", wait.is_timed).key("holder");
    if (const auto& holder = wait.holder) {
      json_.begin_object().field("tid", unless(0, holder->tid));
      json_.field("pid", holder->pid == 0 ? process_.pid : holder->pid);
      json_.field("certain", holder->is_certain).end_object();
    } else {
      json_.null();
    }
    json_.end_object();
  }

  void add_task(const DumpTask& task) {
    json_.begin_object().field("name", task.name).field("address", hex(task.address));
    json_.field("state", kStates.at(static_cast<size_t>(task.state)))
        .field("tid", unless(0, task.tid));
    json_.field("awaited_by",
                task.awaited_by == 0 ? std::nullopt : std::optional(hex(task.awaited_by)));
    add_frames(task.frames);
    json_.end_object();
  }

  void add_frames(const std::vector<DumpFrame>& frames) {
    json_.key("frames").begin_array();
    for (const DumpFrame& frame : frames) {
      const int32_t line = stacks_[frame.id].line;
      const Function& function = stacks_[stacks_[frame.id].function];
      json_.begin_object().field("name", stacks_[function.name]);
      json_.field("file", known(stacks_[function.file]));
      json_.field("line", unless(kUnknown, line));
      json_.field("kind", name_of(function.kind));
      if (const StringId file = stacks_[frame.id].source_file; file != StringId::None)
        json_.field("source_file", stacks_[file]);
      if (!frame.source.empty()) {
        json_.field("source", frame.source);
        if (frame.source_may_differ) json_.field("source_changed", true);
      }
      if (frame.locals) {
        json_.key("locals").begin_object();
        for (const DumpVariable& each : *frame.locals) json_.field(each.name, each.value);
        json_.end_object();
      }
      json_.end_object();
    }
    json_.end_array();
  }

  JsonWriter& json_;
  const Stacks& stacks_;
  const DumpProcess& process_;
};

}  // namespace

std::string dump_json(const Dump& dump) {
  std::string text;
  JsonWriter json(text);
  json.begin_object().field("schema", 1).key("processes").begin_array();
  for (const DumpProcess& process : dump.processes) ProcessJson(json, dump.stacks, process).write();
  json.end_array().key("skipped").begin_array();
  for (const SkippedProcess& each : dump.skipped) {
    json.begin_object().field("pid", each.pid).field("parent_pid", each.parent_pid);
    json.field("command", each.command).field("reason", each.reason).end_object();
  }
  json.end_array().end_object();
  return text + "\n";
}

}  // namespace truestack
