#include "formats/perf/sample_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity.h"
#include "formats/io/limits.h"
#include "formats/perf/data_records.h"
#include "formats/perf/names.h"

namespace truestack::perf {
namespace {

size_t size_of(const Observation& observation) {
  return sizeof observation + observation.command.size() +
         observation.frames.size() * sizeof(FrameId);
}

}  // namespace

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
  if (is_clock || event_ == "cycles") info.measure().mode = Mode::Cpu;
  if (first.period == 0 || first.period > INT64_MAX) return;
  if (is_clock) {
    info.measure().period_ns = static_cast<int64_t>(first.period);
  } else {
    // The kernel varies the period of other events to hold the rate, so samples differ in weight.
    info.measure().unit = Unit(event_.value_or("").empty() ? "events" : *event_);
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
  constexpr size_t kMostWaitingBytes = 128U << 20U;
  if (!start_ns_) start_ns_ = observation.time_ns;
  if (!observation.cookie && !waiting_threads_.contains(observation.tid)) {
    deliver(observation, StackId::None);
    return;
  }
  Deferral& deferral = deferral_of(observation.tid);
  // With a new cookie, the thread has been back in user space, and the chain was lost.
  if (observation.cookie && !deferral.waiting.empty() &&
      deferral.waiting.front().cookie != observation.cookie) {
    release(observation.tid);
  }
  deferral.waiting.push_back(observation);
  waiting_threads_.insert(observation.tid);
  waiting_bytes_ += size_of(observation);
  if (deferral.has_chain_for(observation)) release(observation.tid);
  while (waiting_bytes_ > kMostWaitingBytes) release(*waiting_threads_.begin());
}

void SampleBuilder::add_user_chain(int64_t tid, uint64_t cookie,
                                   const std::vector<FrameId>& frames) {
  Deferral& deferral = deferral_of(tid);
  deferral.cookie = cookie;
  deferral.chain = StackId::None;
  for (size_t i = frames.size(); i-- > 0;)
    deferral.chain = profile_.stacks.push(deferral.chain, frames[i]);
  deferral.depth = frames.size();
  deferral.is_truncated =
      !frames.empty() && profile_.stacks.is_marker(frames.back(), kTruncatedMarker);
  kStackLimit.check(profile_.stacks.stack_count() - 1, kSubject);
  kTableLimit.check(profile_.stacks.frame_count() - 1, kSubject);
  release(tid);
}

SampleBuilder::Deferral& SampleBuilder::deferral_of(int64_t tid) {
  Deferral& deferral = deferrals_[tid];
  kThreadLimit.check(deferrals_.size(), kSubject);
  return deferral;
}

void SampleBuilder::release(int64_t tid) {
  Deferral& deferral = deferral_of(tid);
  Stacks& stacks = profile_.stacks;
  for (const Observation& observation : std::exchange(deferral.waiting, {})) {
    waiting_bytes_ -= size_of(observation);
    StackId callers{};
    if (deferral.has_chain_for(observation)) {
      kDepthLimit.check(deferral.depth + observation.frames.size(), kSubject);
      callers = observation.has_user_frame ? stacks[deferral.chain].caller : deferral.chain;
      if (deferral.is_truncated) ++truncated_;
    } else if (observation.cookie) {
      callers = stacks.push(StackId::None, stacks.marker(kTruncatedMarker));
      ++truncated_;
      ++without_user_chain_;
    }
    deliver(observation, callers);
  }
  waiting_threads_.erase(tid);
}

void SampleBuilder::deliver(const Observation& observation, StackId callers) {
  Info& info = profile_.info;
  Stacks& stacks = profile_.stacks;
  if (count_++ == 0) settle_unit(observation);

  Sample sample{.thread = thread_of(observation), .stack = callers};
  if (!observation.frames.empty() && stacks.is_marker(observation.frames.back(), kTruncatedMarker))
    ++truncated_;
  for (size_t i = observation.frames.size(); i-- > 0;)
    sample.stack = stacks.push(sample.stack, observation.frames[i]);
  if (sample.stack == StackId::None) sample.stack = stacks.push({}, stacks.marker(kNoName));
  if (observation.period != 0 && (info.period_ns() || !info.unit().is_samples())) {
    sample.weight =
        static_cast<double>(observation.period) / static_cast<double>(info.period_ns().value_or(1));
  }
  if (info.mode() == Mode::Cpu) sample.state.set(StateBit::OnCpu, true);
  if (observation.time_ns && start_ns_ && info.has_times) {
    sample.time_ns = std::max<int64_t>(*observation.time_ns - *start_ns_, 0);
    info.duration_ns = std::max(info.duration_ns.value_or(0), sample.time_ns);
  }
  sink_.add_sample(sample);
}

void SampleBuilder::finish(const std::string& input_name) {
  while (!waiting_threads_.empty()) release(*waiting_threads_.begin());
  profile_.info.quality.observations = count_;
  if (without_user_chain_ > 0) {
    profile_.warnings.emplace_back(
        fmt::format("{} lacks the deferred user stack of {}, shown under {}.", input_name,
                    format_count(without_user_chain_, "sample", "samples"), kTruncatedMarker));
  }
  if (other_events_.empty()) return;
  profile_.warnings.emplace_back(
      fmt::format("{} has several events: {} was read, and {} left out. Record one at a time.",
                  input_name, event_.value_or(""), fmt::join(other_events_, ", ")));
}

}  // namespace truestack::perf
