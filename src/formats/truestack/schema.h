#pragma once

// The layout of a .truestack file, as docs/file-format.md describes it. Every release must read
// what earlier ones wrote, so a number here is never changed or reused.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "model/profile.h"

namespace truestack::schema {

constexpr std::string_view kMagic = "\x89TSTACK\n";
constexpr uint32_t kVersion = 1;

// Compressed or not.
constexpr size_t kMaxBlockBytes = 64 * 1024 * 1024;

enum class Record : uint32_t {
  Info = 1,
  String = 2,
  Function = 3,
  Frame = 4,
  Stack = 5,
  Process = 6,
  Thread = 7,
  Task = 8,
  Sample = 9,
  Memory = 10,
  Loss = 11,
  Graph = 12,
  GraphNode = 13,
  GraphEdge = 14,
  GraphLine = 15,
  End = 16,
  SourceLine = 17,
  Measure = 18,
  OfMeasure = 19,
  Heap = 20,
};

// A row with its own number, so that a later record can replace it.
template <typename Row>
struct Numbered {
  uint32_t number = 0;
  Row row;
};

// A file has no row for the measure of tasks. This state bit marks their samples, and a thread's
// sample knows it if tasks were looked for.
constexpr auto kTaskBit = static_cast<StateBit>(5);

// A record that belongs to a further measure, and not to the one that is shown.
struct OfMeasure {
  uint32_t number = 0;
  uint32_t type = 0;
  std::string_view body;
};

struct GraphHeader {
  double total = 0;
};

// Each `fields` numbers the fields of one record, for the reader and the writer alike.

void fields(Measure& row, auto&& visit) {
  visit(1, row.unit);
  visit(2, row.period_ns);
  visit(5, row.mode);
  visit(19, row.name);
  visit(21, row.gap_bytes);
  visit(22, row.moment_ns);
}

void fields(HeapInfo& row, auto&& visit) {
  visit(1, row.has_blocks);
  visit(2, row.gap_bytes);
  visit(3, row.lost_bytes);
}

void fields(OfMeasure& row, auto&& visit) {
  visit(1, row.number);
  visit(2, row.type);
  visit(3, row.body);
}

void fields(Info& row, auto&& visit) {
  fields(row.measure(), visit);
  visit(3, row.start_unix_ns);
  visit(4, row.duration_ns);
  visit(6, row.has_times);
  visit(7, row.engine);
  visit(8, row.command);
  visit(9, row.quality.ticks);
  visit(10, row.quality.observations);
  visit(11, row.quality.lost);
  visit(12, row.quality.unsure);
  visit(13, row.quality.truncated);
  visit(14, row.quality.stops);
  visit(15, row.quality.stopped_ns);
  visit(16, row.omissions);
  visit(17, row.deaths);
  visit(18, row.has_source);
  visit(20, row.quality.kernel_cpu_ns);
  visit(23, row.heap);
  visit(24, row.opens_in);
}

void fields(SourceLine& row, auto&& visit) {
  visit(1, row.file);
  visit(2, row.line);
  visit(3, row.text);
}

void fields(Function& row, auto&& visit) {
  visit(1, row.kind);
  visit(2, row.name);
  visit(3, row.file);
  visit(4, row.line);
}

void fields(Frame& row, auto&& visit) {
  visit(1, row.function);
  visit(2, row.line);
  visit(3, row.end_line);
  visit(4, row.column);
  visit(5, row.end_column);
  visit(6, row.instruction);
  visit(7, row.opcode);
  visit(8, row.source_file);
  visit(9, row.address);
}

void fields(Stack& row, auto&& visit) {
  visit(1, row.caller);
  visit(2, row.frame);
}

void fields(Numbered<Process>& process, auto&& visit) {
  visit(1, process.number);
  visit(2, process.row.pid);
  visit(3, process.row.parent_pid);
  visit(4, process.row.command);
  visit(5, process.row.python_version);
  visit(6, process.row.pid_space);
}

void fields(Numbered<Thread>& thread, auto&& visit) {
  visit(1, thread.number);
  visit(2, thread.row.process);
  visit(3, thread.row.tid);
  visit(4, thread.row.name);
  visit(5, thread.row.is_main);
}

void fields(Numbered<Task>& task, auto&& visit) {
  visit(1, task.number);
  visit(2, task.row.name);
  visit(3, task.row.address);
}

void fields(Sample& row, auto&& visit) {
  visit(1, row.time_ns);
  visit(2, row.duration_ns);
  visit(3, row.count);
  visit(4, row.weight);
  visit(5, row.thread);
  visit(6, row.interpreter);
  visit(7, row.stack);
  visit(8, row.state.bits);
  visit(9, row.state.known);
  visit(10, row.wait);
  visit(11, row.task);
  visit(12, row.parent_task);
  visit(13, row.callback);
}

void fields(MemoryReading& row, auto&& visit) {
  visit(1, row.time_ns);
  visit(2, row.process);
  visit(3, row.resident_bytes);
}

void fields(Loss& row, auto&& visit) {
  visit(1, row.time_ns);
  visit(2, row.thread);
  visit(3, row.count);
}

void fields(GraphHeader& row, auto&& visit) { visit(1, row.total); }

void fields(CallGraph::Node& row, auto&& visit) {
  visit(1, row.function);
  visit(2, row.self);
  visit(3, row.total);
  visit(4, row.calls);
  visit(5, row.outermost_calls);
}

void fields(CallGraph::Edge& row, auto&& visit) {
  visit(1, row.call_site);
  visit(2, row.callee);
  visit(3, row.total);
  visit(4, row.self);
  visit(5, row.calls);
  visit(6, row.outermost_calls);
}

void fields(CallGraph::Line& row, auto&& visit) {
  visit(1, row.frame);
  visit(2, row.self);
}

}  // namespace truestack::schema
