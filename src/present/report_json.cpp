#include "present/report_json.h"

namespace truestack {
namespace {

template <typename T>
std::optional<T> unless(T unknown, T value) {
  return value == unknown ? std::nullopt : std::optional(value);
}

std::optional<std::string_view> known(std::string_view text) { return unless({}, text); }

void write_quality(JsonWriter& json, const Info& info) {
  const Quality& quality = info.quality;
  std::optional<double> rate;
  if (quality.ticks && info.duration_ns > 0)
    rate = 1e9 * static_cast<double>(*quality.ticks) / static_cast<double>(*info.duration_ns);
  json.key("quality").begin_object();
  json.field("engine", known(info.engine)).field("rate_hz", rate);
  json.field("ticks", quality.ticks).field("observations", quality.observations);
  json.field("lost", quality.lost).field("unsure", quality.unsure);
  json.field("truncated", quality.truncated);
  json.field("stops", quality.stops).field("stopped_ns", quality.stopped_ns);
  json.end_object();
}

void write_census(JsonWriter& json, const Stacks& stacks, const Census& census) {
  json.key("thread_list").begin_array();
  for (const auto& thread : census.threads) {
    json.begin_object().field("pid", unless<int64_t>(0, thread.pid));
    json.field("tid", unless<uint64_t>(0, thread.tid)).field("name", known(stacks[thread.name]));
    json.field("total", thread.total).end_object();
  }
  json.end_array().key("process_list").begin_array();
  for (const auto& [process, peak, total] : census.processes) {
    json.begin_object().field("pid", unless<int64_t>(0, process.pid));
    json.field("parent_pid", unless<int64_t>(0, process.parent_pid));
    json.field("command", known(stacks[process.command]));
    json.field("python_version", known(stacks[process.python_version]));
    json.field("peak_resident_bytes", peak).field("total", total).end_object();
  }
  json.end_array();
}

void write_memory(JsonWriter& json, const Selection& selection) {
  json.key("memory").begin_array();
  for (const MemoryReading& reading : selection.memory.readings()) {
    json.begin_object().field("time_ns", reading.time_ns);
    json.field("pid", unless<int64_t>(0, selection.profile.processes[reading.process].pid));
    json.field("resident_bytes", reading.resident_bytes).end_object();
  }
  json.end_array();
}

}  // namespace

void write_identity(JsonWriter& json, const Stacks& stacks, FunctionId id) {
  const Function& function = stacks[id];
  json.field("name", stacks[function.name]).field("file", known(stacks[function.file]));
  json.field("line", unless(kUnknown, function.line)).field("kind", name_of(function.kind));
}

void write_report(JsonWriter& json, const Selection& selection) {
  const Profile& profile = selection.profile;
  const Info& info = profile.info;
  const Census& census = selection.census;
  const auto count = [&](size_t size) {
    return size == 0 && selection.observations != 0 ? std::nullopt : std::optional(size);
  };
  json.field("schema", 1).field("format", known(profile.format)).field("unit", info.unit);
  json.field("total", selection.total).field("samples", selection.observations);
  json.field("period_ns", info.period_ns).field("duration_ns", info.duration_ns);
  json.field("threads", count(census.threads.size()));
  json.field("processes", count(census.processes.size()));
  json.field("mode", name_of(selection.mode)).field("command", known(info.command));
  write_quality(json, info);
  json.key("functions").begin_array();
  for (const CallGraph::Node& node : selection.functions) {
    write_identity(json.begin_object(), profile.stacks, node.function);
    json.field("self", node.self).field("total", node.total).field("calls", node.calls);
    json.end_object();
  }
  json.end_array();
  write_census(json, profile.stacks, census);
  write_memory(json, selection);
}

}  // namespace truestack
