#include "present/json/report_json.h"

#include <array>
#include <map>

#include "analysis/code/opcode_names.h"
#include "analysis/totals/line_totals.h"
#include "present/json/findings_json.h"
#include "present/json/json_values.h"
#include "present/text/report_text.h"

namespace truestack {
namespace {

void write_quality(JsonWriter& json, const Info& info) {
  const Quality& quality = info.quality;

  json.key("quality").begin_object();
  json.field("engine", known(info.engine)).field("rate_hz", info.reached_rate());
  json.field("ticks", quality.ticks).field("observations", quality.observations);
  json.field("lost", quality.lost).field("unsure", quality.unsure);
  json.field("truncated", quality.truncated);
  json.field("stops", quality.stops).field("stopped_ns", quality.stopped_ns);
  json.field("kernel_cpu_ns", quality.kernel_cpu_ns);
  json.field("gap_bytes", info.heap ? std::optional(info.heap->gap_bytes) : std::nullopt);
  json.field("lost_bytes", info.heap ? std::optional(info.heap->lost_bytes) : std::nullopt);
  json.end_object();
}

// A count knows its processes, but not what each of them cost.
std::vector<Census::ProcessTotal> processes_of(const Selection& selection) {
  const Profile& profile = selection.profile;
  if (!profile.call_graph) return selection.census.processes;
  std::map<Process::Key, Process> by_pid;
  for (uint32_t i = 1; i < profile.processes.size(); ++i) {
    const Process& process = profile.processes[ProcessId{i}];
    if (process.python_version != StringId::None) by_pid[process.key()] = process;
  }
  std::vector<Census::ProcessTotal> processes;
  processes.reserve(by_pid.size());
  for (const auto& [pid, process] : by_pid) processes.push_back({process});
  return processes;
}

void write_census(JsonWriter& json, const Selection& selection) {
  const Stacks& stacks = selection.profile.stacks;
  write_objects(json, "thread_list", selection.census.threads, [&](const auto& thread) {
    json.field("pid", unless(0, thread.pid)).field("tid", unless(0, thread.tid));
    json.field("name", known(stacks[thread.name])).field("total", thread.total);
  });
  write_objects(json, "process_list", processes_of(selection), [&](const auto& entry) {
    const auto& [process, peak, total, members] = entry;
    json.field("pid", unless(0, process.pid)).field("parent_pid", unless(0, process.parent_pid));
    json.field("command", known(stacks[process.command]));
    json.field("python_version", known(stacks[process.python_version]));
    json.field("peak_resident_bytes", peak);
    json.field("total", members.empty() ? std::nullopt : std::optional(total));
  });
}

void write_instructions(JsonWriter& json, const Stacks& stacks, const OpcodeNames& names,
                        const LineTotal& line) {
  json.key("instructions").begin_array();
  for (const auto& [id, cost] : line.instructions) {
    const Frame& frame = stacks[id];
    json.begin_object().field("offset", unless(kUnknown, frame.instruction));
    json.field("opcode", unless(kUnknown, frame.opcode)).field("opname", names[frame.opcode]);
    json.field("column", unless(kUnknown, frame.column));
    json.field("end_line", unless(kUnknown, frame.end_line));
    json.field("end_column", unless(kUnknown, frame.end_column));
    json.field("self", cost.self).field("total", cost.total).end_object();
  }
  json.end_array();
}

}  // namespace

void write_identity(JsonWriter& json, const Stacks& stacks, FunctionId id,
                    std::optional<int32_t> line) {
  const Function& function = stacks[id];
  json.field("name", stacks[function.name]).field("file", known(stacks[function.file]));
  json.field("line", unless(kUnknown, line.value_or(function.line)))
      .field("kind", name_of(function.kind));
}

void write_overview(JsonWriter& json, const Selection& selection) {
  const Profile& profile = selection.profile;
  const Info& info = profile.info;
  const Census& census = selection.census;
  const auto count = [&](size_t size) {
    return size == 0 && selection.observations != 0 ? std::nullopt : std::optional(size);
  };
  json.field("format", known(profile.format)).field("unit", info.unit().name());
  json.field("total", selection.total).field("samples", selection.observations);
  json.field("period_ns", info.period_ns()).field("duration_ns", info.duration_ns);
  json.field("threads",
             count(profile.call_graph ? profile.threads.size() - 1 : census.thread_count));
  json.field("processes", count(processes_of(selection).size()));
  json.field("mode", profile.column.empty() ? name_of(info.mode()) : profile.column);
  write_array(json, "modes", profile.modes);
  json.field("command", known(info.command));
  json.field("from_ns", selection.range.from_ns).field("to_ns", selection.range.to_ns);
  json.field("moment_ns", info.measure().moment_ns);
  json.field("unfiltered_total", selection.unfiltered_total);
  json.field("estimated", selection.is_estimate);
  write_array(json, "omissions", info.omissions);
  write_quality(json, info);
}

void write_report(JsonWriter& json, const Selection& selection) {
  const Profile& profile = selection.profile;
  write_overview(json.field("schema", 1), selection);
  write_objects(json, "functions", selection.functions, [&](const CallGraph::Node& node) {
    write_identity(json, profile.stacks, node.function);
    json.field("self", node.self).field("total", node.total).field("calls", node.calls);
  });
  write_census(json, selection);
  write_objects(json, "memory", selection.memory.readings(), [&](const MemoryReading& reading) {
    json.field("time_ns", reading.time_ns);
    json.field("pid", unless(0, profile.processes[reading.process].pid));
    json.field("resident_bytes", reading.resident_bytes);
  });
  write_findings(json, selection);
}

void write_groups(JsonWriter& json, const Selection& selection, Grouping grouping) {
  json.field("by", name_of(grouping));
  write_objects(json, "groups", group_by(selection, grouping), [&](const Group& group) {
    json.field("name", known(group.name));
    if (grouping == Grouping::Entry) {
      const Stacks& stacks = selection.profile.stacks;
      json.field("file", known(stacks[stacks[group.entry].file]));
      json.field("line", unless(kUnknown, stacks[group.entry].line));
    }
    json.field("pid", unless(0, group.pid)).field("tid", unless(0, group.tid));
    json.field("self", group.self).field("total", group.total).field("on_cpu", group.on_cpu);
    json.field("holding_gil", group.holding_gil).field("waiting_for_gil", group.waiting_for_gil);
    write_objects(json, "functions", group.functions, [&](const auto& entry) {
      write_identity(json, selection.profile.stacks, entry.first);
      json.field("self", entry.second);
    });
  });
}

void write_graph(JsonWriter& json, const Selection& selection, const TreeOptions& options) {
  const Stacks& stacks = selection.profile.stacks;
  const CallTrees trees(selection, options);
  json.field("direction", name_of(options.direction)).key("graph").begin_array();
  for (const CallGraph::Node& node : ordered_functions(selection, {.by_total = true})) {
    if (!trees.is_shown(node.total)) break;
    write_identity(json.begin_object(), stacks, node.function);
    json.field("self", node.self).field("total", node.total);
    write_objects(json, "branches", trees.tree_of(node.function), [&](const Branch& branch) {
      write_identity(json, stacks, branch.function);
      json.field("depth", branch.depth).field("total", branch.total).field("cut", branch.is_cut);
    });
    json.end_object();
  }
  json.end_array();
}

void write_tree(JsonWriter& json, const Selection& selection, const TreeLimits& limits) {
  constexpr std::array kRoles{"function", "call", "line", "package", "rest"};
  const Stacks& stacks = selection.profile.stacks;
  const Overview overview(selection);
  write_objects(json, "tree", folded_tree(overview, limits).rows, [&](const TreeRow& row) {
    json.field("role", kRoles.at(static_cast<size_t>(row.kind))).field("depth", row.depth);
    json.field("total", row.spent.total).field("waiting", row.spent.waiting);
    write_identity(json, stacks, row.function);
    json.field("at_file", known(stacks[stacks.file_of(stacks[row.site])]));
    json.field("at_line", unless(kUnknown, stacks[row.site].line));
  });
}

void write_lines(JsonWriter& json, const Selection& selection, SourceFiles& sources) {
  const Stacks& stacks = selection.profile.stacks;
  const OpcodeNames names(selection.profile);
  auto lines = line_totals(selection);
  json.key("lines").begin_array();
  for (const CallGraph::Node& node : selection.functions) {
    const Function& function = stacks[node.function];
    for (const LineTotal& line : lines[node.function]) {
      const SourceFile* source = line.line == kUnknown ? nullptr : sources.find(line.file);
      json.begin_object().field("function", stacks[function.name]);
      json.field("function_line", unless(kUnknown, function.line));
      json.field("file", known(stacks[line.file])).field("line", unless(kUnknown, line.line));
      json.field("self", line.self).field("total", line.total);
      json.field("source", source != nullptr ? source->line(line.line) : std::nullopt);
      write_instructions(json, stacks, names, line);
      json.end_object();
    }
  }
  json.end_array();
}

}  // namespace truestack
