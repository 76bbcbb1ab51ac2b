#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/call_graph.h"
#include "model/measure.h"
#include "model/sample.h"
#include "model/stacks.h"
#include "model/table.h"

namespace truestack {

// One program in one process: a process that calls exec gets a second row with the same pid.
struct Process {
  int64_t pid = 0;  // 0 if not known
  int64_t parent_pid = 0;
  StringId command{};
  StringId python_version{};  // "3.14.2", or "3.14.2t" if free-threaded
  uint64_t pid_space = 0;     // differs between machines, boots and containers; 0 if not known

  // Equal for the rows of one process, if the pid is known.
  using Key = std::pair<uint64_t, int64_t>;
  Key key() const { return {pid_space, pid}; }

  bool operator==(const Process&) const = default;
};

struct Thread {
  ProcessId process{};
  uint64_t tid = 0;  // 0 if not known
  StringId name{};   // may arrive, or change, after the thread's first samples
  bool is_main = false;

  bool operator==(const Thread&) const = default;
};

struct Task {
  StringId name{};
  uint64_t address = 0;

  bool operator==(const Task&) const = default;
};

// How well the recording went. It describes the whole recording, whatever filter is applied.
struct Quality {
  std::optional<uint64_t> ticks;         // ticks on which the sampler looked
  std::optional<uint64_t> observations;  // made on those ticks, one per thread
  std::optional<uint64_t> lost;          // observations that were due and not made
  std::optional<uint64_t> unsure;
  std::optional<uint64_t> truncated;
  std::optional<uint64_t> stops;
  std::optional<uint64_t> stopped_ns;     // summed over threads
  std::optional<uint64_t> kernel_cpu_ns;  // that the kernel charged to the recorded processes

  bool operator==(const Quality&) const = default;
};

// How memory was recorded. It is settled before the first sample, but for the losses.
struct HeapInfo {
  bool has_blocks = false;   // without them there is only growth
  uint64_t gap_bytes = 0;    // the mean, between two sampled blocks
  uint64_t lost_bytes = 0;   // allocated, and left out because a buffer was full
  bool is_left_out = false;  // the changes are not passed on

  bool has(Mode mode) const { return mode == Mode::Growth || (has_blocks && is_of_memory(mode)); }

  bool operator==(const HeapInfo&) const = default;
};

// What a format doesn't know stays empty.
struct Info {
  std::vector<Measure> measures{Measure{}};  // by MeasureId
  MeasureId shown{};                         // the one that reports weigh
  std::optional<int64_t> start_unix_ns;
  std::optional<int64_t> duration_ns;
  bool has_times = false;  // whether Sample::time_ns means anything
  std::string engine;
  std::string command;
  Quality quality;
  std::optional<HeapInfo> heap;  // if there are heap changes
  std::optional<Mode> opens_in;  // the mode of memory that was asked for when it was recorded
  // A sentence for each thing that should be in the profile and is not. No gate passes on these.
  std::vector<std::string> omissions;
  std::vector<std::string> deaths;  // a sentence for each process that a signal killed
  bool has_source = false;  // the recorder took all that may be shown, so the disk is not asked

  const Measure& operator[](MeasureId id) const { return measures[index_of(id)]; }
  Measure& operator[](MeasureId id) { return measures[index_of(id)]; }
  MeasureId add(Measure row);

  // Of the measure that is shown.
  const Measure& measure() const { return (*this)[shown]; }
  Measure& measure() { return (*this)[shown]; }
  const Unit& unit() const { return measure().unit; }
  const std::optional<int64_t>& period_ns() const { return measure().period_ns; }
  Mode mode() const { return measure().mode; }

  // The measure that is shown, and other tools' columns that are not left out.
  std::vector<MeasureId> columns() const;
  bool is_further_column(MeasureId id) const {
    return id != shown && !(*this)[id].is_task_time() && !(*this)[id].is_left_out;
  }

  // Whether the samples of tasks, if there were any, are among those that come.
  bool has_tasks() const;

  // That of tasks. If there is none, one is added with the unit and period of the one shown.
  MeasureId task_measure();

  bool has_heap() const { return heap && !heap->is_left_out; }

  // Adds the measure that the heap's changes give in a mode of memory.
  MeasureId add_memory_measure(Mode mode);

  // For a recording that keeps only the samples of `mode`.
  void record_in(Mode mode);

  // Whether a sample of a recording is of `mode`.
  bool is_in(Mode mode, const Sample& sample) const {
    const Measure& own = (*this)[sample.measure];
    if (own.is_memory() || is_of_memory(mode)) return own.mode == mode;
    if (own.is_task_time() != (mode == Mode::Tasks)) return false;
    const auto bit = required_bit(mode);
    return !bit || sample.state.is(*bit);
  }

  // Ticks a second, if known. A recording shorter than a period still has its first tick.
  std::optional<double> reached_rate() const;

  bool operator==(const Info&) const = default;
};

// A line of a Python file as it was when it ran. Its text is not among the profile's strings, so
// that no format holds it by accident. Where two versions of a file ran, a line may come twice.
struct SourceLine {
  StringId file{};
  int32_t line = 0;
  std::string text;

  bool operator==(const SourceLine&) const = default;
};

// All of a profile except its samples, which stream to a Sink. Its producer adds to it as it goes:
// a row exists before a sample refers to it; has_times and all measures but that of tasks
// are settled before the first sample; the rest is final when the sink is finished.
struct Profile {
  std::string format;  // that it was read from
  Info info;
  Stacks stacks;
  Table<ProcessId, Process> processes;
  Table<ThreadId, Thread> threads;
  Table<TaskId, Task> tasks;
  std::vector<SourceLine> source;
  std::optional<CallGraph> call_graph;  // set in place of samples, for the measure that is shown
  std::map<MeasureId, CallGraph> other_graphs;
  std::vector<std::string> modes;  // the names that its input could be opened with; not saved
  std::string column;              // the one of those that was chosen, if it is no Mode
  std::vector<Notice> warnings;    // for the user; not saved
};

}  // namespace truestack
