#include "formats/perf/sample_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/perf/names.h"

namespace truestack::perf {

void SampleBuilder::choose_event(std::string_view event) { event_ = plain_event_name(event); }

bool SampleBuilder::keeps(std::string_view event) {
  constexpr size_t kMostEventsNamed = 8;
  if (!event_) choose_event(event);
  if (event == last_kept_) return true;
  const std::string plain = plain_event_name(event);
  if (plain == event_) {
    last_kept_ = event;
  } else if (other_events_.size() < kMostEventsNamed) {
    other_events_.insert(plain);
  }
  return plain == event_;
}

void SampleBuilder::settle_unit(const Observation& first) {
  Info& info = profile_.info;
  const bool is_clock = event_ == "cpu-clock" || event_ == "task-clock";
  info.has_times = first.time_ns.has_value();
  if (is_clock || event_ == "cycles") info.mode = Mode::Cpu;
  if (first.period == 0 || first.period > INT64_MAX) return;
  if (is_clock) {
    info.period_ns = static_cast<int64_t>(first.period);
  } else {
    // The kernel varies the period of other events to hold the rate, so samples differ in weight.
    info.unit = event_.value_or("").empty() ? "events" : *event_;
  }
}

ThreadId SampleBuilder::thread_of(const Observation& observation) {
  ProcessId& process = processes_[observation.pid];
  if (process == ProcessId::None && observation.pid != 0)
    process = profile_.processes.add({observation.pid, parents_[observation.pid]});
  ThreadId& id = threads_[{observation.pid, observation.tid}];
  const bool is_main = observation.pid != 0 && observation.pid == observation.tid;
  if (id == ThreadId::None) {
    const auto tid = static_cast<uint64_t>(std::max<int64_t>(observation.tid, 0));
    id = profile_.threads.add({.process = process, .tid = tid, .is_main = is_main});
  }
  StringId& name = profile_.threads[id].name;
  if (profile_.stacks[name] != observation.command) {
    name = profile_.stacks.intern(observation.command);
    if (is_main) profile_.processes[process].command = name;
  }
  return id;
}

void SampleBuilder::add(const Observation& observation) {
  Info& info = profile_.info;
  Stacks& stacks = profile_.stacks;
  if (count_++ == 0) settle_unit(observation);

  Sample sample{.thread = thread_of(observation)};
  for (size_t i = observation.frames.size(); i-- > 0;)
    sample.stack = stacks.push(sample.stack, observation.frames[i]);
  if (sample.stack == StackId::None) sample.stack = stacks.push({}, stacks.marker(kNoName));
  if (observation.period != 0 && (info.period_ns || info.unit != "samples")) {
    sample.weight =
        static_cast<double>(observation.period) / static_cast<double>(info.period_ns.value_or(1));
  }
  if (info.mode == Mode::Cpu) sample.state.set(StateBit::OnCpu, true);
  if (observation.time_ns && info.has_times) {
    if (!start_ns_) start_ns_ = observation.time_ns;
    sample.time_ns = std::max<int64_t>(*observation.time_ns - *start_ns_, 0);
    info.duration_ns = std::max(info.duration_ns.value_or(0), sample.time_ns);
  }
  sink_.add_sample(sample);
}

void SampleBuilder::finish(const std::string& input_name) {
  profile_.info.quality.observations = count_;
  if (other_events_.empty()) return;
  std::string others;
  for (const std::string& event : other_events_) others += (others.empty() ? "" : ", ") + event;
  profile_.warnings.push_back(
      fmt::format("{} has several events: {} was read, and {} left out. Record one at a time.",
                  input_name, event_.value_or(""), others));
}

}  // namespace truestack::perf
