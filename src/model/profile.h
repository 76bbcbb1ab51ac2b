#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/call_graph.h"
#include "model/mode.h"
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
  std::optional<uint64_t> stopped_ns;  // summed over threads

  bool operator==(const Quality&) const = default;
};

// What a format doesn't know stays empty.
struct Info {
  std::string unit = "samples";
  std::optional<int64_t> period_ns;
  std::optional<int64_t> start_unix_ns;
  std::optional<int64_t> duration_ns;
  Mode mode = Mode::Wall;  // the samples of other modes were discarded
  bool has_times = false;  // whether Sample::time_ns means anything
  std::string engine;
  std::string command;
  Quality quality;
  // A sentence for each thing that should be in the profile and is not. No gate passes on these.
  std::vector<std::string> omissions;
  std::vector<std::string> deaths;  // a sentence for each process that a signal killed
  bool has_source = false;  // the recorder took all that may be shown, so the disk is not asked

  // Ticks a second, if known. A recording shorter than a period still has its first tick.
  std::optional<double> reached_rate() const {
    if (!quality.ticks || duration_ns <= 0) return std::nullopt;
    const double rate =
        1e9 * static_cast<double>(*quality.ticks) / static_cast<double>(*duration_ns);
    return period_ns > 0 ? std::min(rate, 1e9 / static_cast<double>(*period_ns)) : rate;
  }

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
// a row exists before a sample refers to it; the unit, period, mode and has_times are settled
// before the first sample; the rest is final when the sink is finished.
struct Profile {
  std::string format;  // that it was read from
  Info info;
  Stacks stacks;
  Table<ProcessId, Process> processes;
  Table<ThreadId, Thread> threads;
  Table<TaskId, Task> tasks;
  std::vector<SourceLine> source;
  std::optional<CallGraph> call_graph;  // set in place of samples
  std::vector<std::string> warnings;    // for the user; not saved
};

}  // namespace truestack
