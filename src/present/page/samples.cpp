#include "present/page/samples.h"

#include <algorithm>
#include <map>

#include "model/books.h"
#include "model/numbering.h"
#include "present/json/json_values.h"
#include "present/page/heap.h"
#include "present/page/waits.h"

namespace truestack {
namespace {

using Accounts = std::vector<HeapGrid::Account>;

// What gives a sample its colour in the timeline.
std::string_view activity_of(const Sample& each, const Info& info) {
  const ThreadState state = each.state;
  if (info[each.measure].is_task_time() && !state.knows(StateBit::OnCpu)) return "suspended";
  if (state.is(StateBit::WaitsForGil)) return "gil";
  if (each.wait == WaitReason::Cpu) return "ready";
  if (state.knows(StateBit::OnCpu) && !state.is(StateBit::OnCpu)) return "waiting";
  if (state.is(StateBit::InGc)) return "gc";
  return state.is(StateBit::OnCpu) || info.mode() == Mode::Cpu ? "running" : "sampled";
}

// The recorded mode comes first, and keeps all that was recorded in it.
std::vector<Mode> modes_of(const std::vector<Tally::Row>& states, const Info& info) {
  std::vector<Mode> modes{info.mode()};
  for (const Mode mode : kModes) {
    const auto can_tell = [&](const Sample& each) {
      const std::optional<StateBit> bit = required_bit(mode);
      return bit ? each.state.knows(*bit) : info.is_in(mode, each);
    };
    if (mode != info.mode() && mode != Mode::Wall && std::ranges::any_of(states, can_tell))
      modes.push_back(mode);
  }
  return modes;
}

void write_states(const std::vector<Sample>& samples, const Info& info, Payload& payload) {
  Tally tally;
  payload.add_integers("sampleState", samples, [&](Sample sample) {
    sample.stack = {};
    sample.thread = {};
    return tally.add(sample);
  });

  const std::vector<Tally::Row>& states = tally.rows();
  const std::vector<Mode> modes = modes_of(states, info);
  std::vector<Mode> offered = modes;
  for (const Mode mode : heap_modes_of(info)) offered.push_back(mode);
  payload.add_modes(offered);
  JsonWriter& json = payload.json().key("states").begin_array();
  for (const Sample& each : states) {
    json.begin_object().field("activity", activity_of(each, info));
    const bool is_of_task = info[each.measure].is_task_time();
    json.field("isWaiting", is_waiting(each, info)).field("isOfTask", is_of_task);
    json.field("wait", name_of(each.wait)).key("modes").begin_array();
    for (const Mode mode : modes) {
      // A task's time can be narrowed to a state too, such as the part of it that was on a CPU.
      const std::optional<StateBit> bit = required_bit(mode);
      const bool is_recorded = mode == info.mode() && mode != Mode::Wall;
      if (is_of_task ? !bit || each.state.is(*bit) : is_recorded || info.is_in(mode, each))
        json.value(name_of(mode));
    }
    json.end_array().end_object();
  }
  json.end_array();
}

void write_tasks(const Profile& profile, const std::vector<Sample>& samples, Payload& payload) {
  Numbering<TaskId> numbers;
  numbers.number(TaskId::None);
  std::vector<std::string> names(1);
  payload.add_integers("sampleTask", samples, [&](const Sample& sample) {
    const uint32_t index = numbers.number(sample.task);
    if (index == names.size()) names.push_back(profile.stacks[profile.tasks[sample.task].name]);
    return index;
  });
  write_array(payload.json(), "tasks", names);
}

void write_stacks(const std::vector<Sample>& samples, const Accounts& accounts,
                  const Selection& selection, CodeTables& code, Payload& payload) {
  StackWeights used;
  for (const Sample& sample : samples) used.add_sample({.stack = sample.stack});
  for (const auto& account : accounts) used.add_sample({.stack = account.stack});
  const std::vector<StackId> order = code.write_tree(used, payload);
  write_waits(samples, selection, order, code, payload);
  std::vector<uint32_t> numbers(std::max<size_t>(used.by_stack().size(), 1));
  uint32_t next = 0;
  for (const StackId stack : order) numbers[index_of(stack)] = next++;
  payload.add_integers("sampleStack", samples,
                       [&](const Sample& sample) { return numbers[index_of(sample.stack)]; });
  payload.add_integers("accountStack", accounts,
                       [&](const auto& account) { return numbers[index_of(account.stack)]; });
}

void write_weights(const Profile& profile, const std::vector<Sample>& samples, Payload& payload) {
  const auto observations_of = [&](const Sample& sample) {
    return is_from_books(profile.stacks, profile.threads[sample.thread]) ? 0 : sample.count;
  };
  payload.add_integers("sampleCount", samples, observations_of);
  std::vector<double> weights;
  weights.reserve(samples.size());
  bool are_counts = true;
  for (const Sample& sample : samples) {
    weights.push_back(sample.weight);
    are_counts = are_counts && sample.weight == static_cast<double>(observations_of(sample));
  }
  if (!are_counts) payload.add_reals("sampleWeight", weights);
}

// Threads in the order of their arrival, and last a lane for samples that name none.
class Lanes {
 public:
  explicit Lanes(const Selection& selection)
      : selection_(selection),
        threads_(selection.census.threads),
        lane_of_(selection.profile.threads.size(), threads_.size()) {
    std::ranges::sort(threads_, {}, [](const auto& thread) { return thread.members.front(); });
    for (size_t lane = 0; lane < threads_.size(); ++lane) {
      for (const ThreadId id : threads_[lane].members) lane_of_[index_of(id)] = lane;
    }
  }

  size_t of(const Sample& sample) const { return lane_of_[index_of(sample.thread)]; }

  void write(const std::vector<Sample>& samples, const Accounts& accounts, Payload& payload) const {
    std::vector<size_t> sizes(threads_.size() + 1);
    for (const Sample& sample : samples) ++sizes[of(sample)];
    std::vector<bool> has_memory(sizes.size());
    for (const auto& account : accounts) has_memory[lane_of_[index_of(account.thread)]] = true;
    std::map<ThreadId, size_t> owners;
    for (size_t i = 0; i < selection_.census.processes.size(); ++i) {
      for (const ThreadId id : selection_.census.processes[i].members) owners[id] = i;
    }

    std::vector<size_t> numbers(sizes.size());  // among the lanes that are written
    JsonWriter& json = payload.json().key("threads").begin_array();
    for (size_t lane = 0, written = 0; lane < sizes.size(); ++lane) {
      if (sizes[lane] == 0 && !has_memory[lane]) continue;
      numbers[lane] = written++;
      const auto thread =
          lane < threads_.size() ? threads_[lane] : Census::ThreadTotal{.members = {{}}};
      const auto owner = owners.find(thread.members.back());
      json.begin_object().field("size", sizes[lane]);
      json.field("process", owner == owners.end() ? std::nullopt : std::optional(owner->second));
      // As text, because a pthread_t has more digits than a JavaScript number.
      json.field("tid", thread.tid == 0 ? "" : std::to_string(thread.tid));
      json.field("name", selection_.profile.stacks[thread.name]);
      const Thread& row = selection_.profile.threads[thread.members.back()];
      json.field("isMain", row.is_main)
          .field("isFromBooks", is_from_books(selection_.profile.stacks, row));
      json.field("isIdle", selection_.findings.idle_threads.contains(thread.members.back()));
      json.end_object();
    }
    json.end_array();
    payload.add_integers("accountThread", accounts, [&](const auto& account) {
      return numbers[lane_of_[index_of(account.thread)]];
    });
  }

 private:
  const Selection& selection_;
  std::vector<Census::ThreadTotal> threads_;
  std::vector<size_t> lane_of_;  // by ThreadId
};

// Memory is read only when it changes, so the last reading stands until the last sample.
void prolong(std::vector<MemoryReading>& readings, int64_t until_ns) {
  if (readings.empty() || readings.back().time_ns >= until_ns) return;
  readings.push_back(readings.back());
  readings.back().time_ns = until_ns;
}

void write_processes(const Selection& selection, const SampleGrid& grid, JsonWriter& json) {
  const Profile& profile = selection.profile;
  std::map<Process::Key, std::vector<MemoryReading>> memory;
  for (const MemoryReading& reading : selection.memory.readings())
    memory[profile.processes[reading.process].key()].push_back(reading);
  std::map<ThreadId, int64_t> last_seen_ns;
  for (const Sample& sample : grid.samples) {
    int64_t& last = last_seen_ns[sample.thread];
    last = std::max(last, sample.time_ns + sample.duration_ns);
  }
  for (const auto& [thread, time_ns] : last_seen_ns)
    prolong(memory[profile.processes[profile.threads[thread].process].key()], time_ns);

  write_objects(json, "processes", selection.census.processes, [&](const auto& entry) {
    const Process& process = entry.process;
    json.field("pid", process.pid).field("command", profile.stacks[process.command]);
    json.field("python", profile.stacks[process.python_version]);
    json.field("peakBytes", entry.peak_resident_bytes).key("memory").begin_array();
    for (const MemoryReading& reading : memory[process.key()])
      json.begin_array().value(reading.time_ns).value(reading.resident_bytes).end_array();
    json.end_array();
  });
}

void write_times(const SampleGrid& grid, const Lanes& lanes, Payload& payload) {
  payload.json().field("stepNs", grid.step_ns);
  size_t lane = 0;
  int64_t step = 0;
  payload.add_integers("sampleSteps", grid.samples, [&](const Sample& sample) {
    if (std::exchange(lane, lanes.of(sample)) != lanes.of(sample)) step = 0;
    const int64_t before = std::exchange(step, sample.time_ns / grid.step_ns);
    return step - before;
  });
  payload.add_integers("sampleRestNs", grid.samples,
                       [&](const Sample& sample) { return sample.time_ns % grid.step_ns; });
  payload.add_integers("sampleDurationNs", grid.samples,
                       [](const Sample& sample) { return sample.duration_ns; });
}

}  // namespace

void write_samples(const Selection& selection, SampleGrid grid, const Accounts& accounts,
                   CodeTables& code, Payload& payload) {
  const Lanes lanes(selection);
  std::ranges::stable_sort(grid.samples, {}, [&](const Sample& sample) {
    return std::pair(lanes.of(sample), sample.time_ns);
  });
  lanes.write(grid.samples, accounts, payload);
  write_processes(selection, grid, payload.json());
  write_times(grid, lanes, payload);
  write_stacks(grid.samples, accounts, selection, code, payload);
  write_weights(selection.profile, grid.samples, payload);
  write_states(grid.samples, selection.profile.info, payload);
  write_tasks(selection.profile, grid.samples, payload);
}

}  // namespace truestack
