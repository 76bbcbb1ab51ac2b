#include "engines/bpf/bpf_sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr int64_t kDrainEveryNs = 10 * kMillisecond;
constexpr int64_t kBusyDrainEveryNs = 40 * kMillisecond;
constexpr int64_t kBusyEventEveryNs = 700 * kMicrosecond;
constexpr int64_t kSearchEveryNs = kMillisecond;
constexpr int64_t kLongestChoreNs = 5 * kMillisecond;
constexpr int64_t kUpkeepPerProcessNs = 200 * kMicrosecond;
constexpr int64_t kTidyEveryNs = 200 * kMillisecond;
// A process that forks and exits is outlived by a child that has yet to be heard from.
constexpr int64_t kKeepImageNs = 2 * kSecond;

// The ring aligns records to eight bytes, and the kernel has bounded every count in them.
template <typename Record>
const Record& as(const void* record) {
  return *static_cast<const Record*>(record);
}

RunState run_state_of(uint32_t task_state) {
  constexpr uint32_t kInterruptible = 1;
  constexpr uint32_t kUninterruptible = 2;
  constexpr uint32_t kStoppedOrTraced = 4 | 8;
  constexpr uint32_t kNoLoad = 0x400;
  if (task_state == 0) return RunState::Runnable;
  if ((task_state & kStoppedOrTraced) != 0) return RunState::Stopped;
  return (task_state & (kInterruptible | kUninterruptible | kNoLoad)) == kUninterruptible
             ? RunState::OnDisk
             : RunState::Sleeping;
}

// Of the thread as it is off the CPUs.
Reading reading_of(const ts_event& event, Decoder& decoder) {
  Reading reading = decoder.decode({event.states, event.state_count}, event.frames);
  reading.state = run_state_of(event.task_state);
  if (!is_busy(reading.state) && event.call >= 0)
    reading.call = BlockedCall{event.call, std::to_array(event.call_arguments)};
  reading.system_name = {event.name, strnlen(event.name, sizeof event.name)};
  return reading;
}

}  // namespace

BpfSampler::BpfSampler(Target& target, KernelSampler& kernel, bool reads_tasks)
    : target_(target), kernel_(kernel), reads_tasks_(reads_tasks), processes_([this](pid_t) {
        return std::make_unique<WatchedProcess>(target_, kernel_, newcomer_);
      }) {}

// One that the kernel follows already is known by its next event, which is of a newer program.
void BpfSampler::follow(pid_t pid) {
  processes_.follow(pid, [&](pid_t each) {
    newcomer_ = {.identity = ++adoptions_, .pid = static_cast<uint32_t>(each)};
    if (!kernel_.adopt(each, newcomer_.identity)) {
      target_.note_obstacle(Notice("the bpf engine attaches to 8,192 processes at most. Use {}.",
                                   setting("engine", "peek")));
    }
  });
}

bool BpfSampler::has_exited(pid_t pid) {
  const WatchedProcess* process = processes_.find(pid);
  return process == nullptr || process->is_over();
}

void BpfSampler::search(WatchedProcess& process, int64_t now) {
  if (!process.search(now)) return;
  Program& program = process.program();
  const uint64_t identity = process.facts().identity;
  if (images_.contains(identity)) return;
  try {
    const Runtime& runtime = program.python()->runtime();
    if (!kernel_.add_program(identity, walker_program(runtime.layout, runtime.address)))
      throw Error("the bpf engine follows 2,048 Python programs at once. Use {}.",
                  setting("engine", "peek"));
    images_.try_emplace(identity, Image{program.heritage(), now});
  } catch (const Error& obstacle) {
    target_.note_obstacle(notice_of(obstacle));
  }
}

// Null for a program that has been replaced: an exec need not wait for the last switch of the
// threads that it ends.
WatchedProcess* BpfSampler::process_of(const ts_process& facts) {
  const auto pid = static_cast<pid_t>(facts.pid);
  WatchedProcess* process = processes_.find(pid);
  if (process != nullptr && facts.began_ns < process->facts().began_ns) return nullptr;
  const bool is_new = process == nullptr || facts.began_ns > process->facts().began_ns;
  if (is_new) {
    if (process != nullptr)
      process->flush(std::min(static_cast<int64_t>(facts.began_ns), end_ns_), true);
    newcomer_ = facts;
    process = &processes_.restart(pid);
  }
  if (process->python() != nullptr) return process;
  if (const auto image = images_.find(facts.identity); image != images_.end())
    process->inherit(image->second.heritage, static_cast<pid_t>(facts.parent_pid));
  else if (is_new)
    search(*process, now_ns());
  return process;
}

void BpfSampler::take_code(const ts_code& code) {
  const auto image = images_.find(code.identity);
  if (image == images_.end()) return;
  const WatchedProcess* process = processes_.find(static_cast<pid_t>(code.pid));
  ProcessMemory memory(process != nullptr ? process->live_tid() : static_cast<pid_t>(code.pid));
  decoder_.add_code(code, image->second.heritage.runtime.layout, memory);
}

void BpfSampler::take_report(const ts_report& report) {
  const auto capture = captures_.extract(report.tid);
  WatchedProcess* process = process_of(report.process);
  if (process == nullptr) return;
  std::optional<Reading> reading;
  if (report.sight == TS_WALKED && process->python() != nullptr) {
    reading = reading_of(as<ts_event>(&report), decoder_);
    if (capture)
      reading->capture = decode_capture(capture.mapped(), report.time_ns).value_or(Capture());
    reading->capture.ends_in_interrupt = (report.cause & TS_IN_INTERRUPT) != 0;
  }
  if (std::cmp_less(report.time_ns, end_ns_)) lost_to_ring_ += report.lost_to_ring;
  process->add_report(report, reading, end_ns_);
}

// Ends at the first event from after `now`, because busy threads may never let the ring run dry.
void BpfSampler::drain(int64_t now) {
  int64_t events = 0;
  kernel_.drain([&](std::string_view record) {
    const uint32_t kind = as<uint32_t>(record.data());
    if (kind == TS_CAPTURE) {
      captures_[as<ts_capture>(record.data()).tid] = record;
    } else if (kind == TS_CODE) {
      take_code(as<ts_code>(record.data()));
    } else {
      const auto& report = as<ts_report>(record.data());
      take_report(report);
      ++events;
      return std::cmp_less(report.time_ns, now);
    }
    return true;
  });
  is_busy_ = events * kBusyEventEveryNs > now - drained_ns_;
  drained_ns_ = now;
  if (decoder_.is_full()) {
    kernel_.forget_code();
    decoder_.start_over();
  }
}

void BpfSampler::keep_up(int64_t now, std::optional<int64_t> deadline) {
  next_upkeep_ns_ = now + std::max(kSearchEveryNs, std::ssize(processes_) * kUpkeepPerProcessNs);
  for (const auto& [pid, process] : processes_) process->keep_up(std::min(now, end_ns_), deadline);
  for (const auto& [pid, process] : processes_) {
    if (process->is_over()) process->flush(std::min(now, end_ns_), true);
  }
  processes_.forget_if(std::mem_fn(&WatchedProcess::is_over));
}

void BpfSampler::tidy(int64_t now) {
  next_tidying_ns_ = now + kTidyEveryNs;
  kernel_.mend_timers(now);
  kernel_.retune_timers(now);
  for (const auto& [pid, process] : processes_) {
    if (const auto image = images_.find(process->facts().identity); image != images_.end())
      image->second.last_used_ns = now;
  }

  std::erase_if(images_, [&](const auto& entry) {
    const bool is_unused = now - entry.second.last_used_ns > kKeepImageNs;
    if (is_unused) kernel_.remove_program(entry.first);
    return is_unused;
  });
}

void BpfSampler::look(int64_t now) {
  if (start_ns_ == 0) {
    drain(now);
    for (const auto& [pid, process] : processes_) {
      process->keep_up(now, now);
      search(*process, now);
      process->read_tasks_ahead();
    }
    start_ns_ = kernel_.start();
    const auto period_ns = static_cast<int64_t>(kernel_.control().period_ns);
    if (reads_tasks_) task_ticker_.emplace(period_ns, start_ns_, static_cast<uint64_t>(start_ns_));
    return;
  }
  // First, so that ticks which the kernel could not walk are not taken to have had no frames.
  for (const auto& [pid, process] : processes_) search(*process, now);
  drain(now);
  if (now >= next_upkeep_ns_) keep_up(now, now_ns() + kLongestChoreNs);
  if (now >= next_tidying_ns_) tidy(now);
}

// Only the kernel can say what a wrapper starts, so the clock runs from the first look.
int64_t BpfSampler::start() {
  if (start_ns_ == 0) look(now_ns());
  return start_ns_;
}

// Most of what an event costs us is to bring our tables back into the caches, so on a busy target
// larger batches are cheaper. But a new thread's name must be read while it lives, and without
// arrivals so must a wait that was not walked.
int64_t BpfSampler::pause_ns(int64_t now) const {
  bool may_batch = is_busy_ && kernel_.control().sees_arrivals != 0;
  for (const auto& [pid, process] : processes_) {
    if (process->may_be_starting_python(now)) return kSearchEveryNs;
    may_batch = may_batch && !process->has_new_threads(now);
  }
  return may_batch ? kBusyDrainEveryNs : kDrainEveryNs;
}

int64_t BpfSampler::advance(int64_t end) {
  end_ns_ = end;
  int64_t now = now_ns();
  const int64_t task_tick = task_ticker_ ? task_ticker_->deadline_ns() : INT64_MAX;
  kernel_.wait_until(std::min({now + std::min(pause_ns(now), longest_pause_ns()), task_tick, end}));
  now = now_ns();
  look(now);
  if (task_tick <= now && now < end) {
    const Tick tick = task_ticker_->take(now);
    for (const auto& [pid, process] : processes_) {
      if (TaskPacer* tasks = process->tasks()) tasks->advance(tick.index);
    }
  }
  return now;
}

void BpfSampler::flush(int64_t now, bool is_last) {
  if (is_last) {
    end_ns_ = now;
    // The second round settles the threads that the first found gone.
    for (int round = 0; round < 2; ++round) {
      drain(now_ns());
      keep_up(now_ns(), std::nullopt);
    }
  }
  // Without arrivals, a thread that has woken says so only at its next interrupt.
  const ts_control& control = kernel_.control();
  const auto unheard_ns = static_cast<int64_t>(control.sees_arrivals ? 0 : 2 * control.timer_ns);
  const int64_t until = is_last ? now : std::min(now, drained_ns_ - kMillisecond - unheard_ns);
  for (const auto& [pid, process] : processes_) process->flush(until, is_last);
  ticks_ =
      static_cast<uint64_t>(now - start_ns_) / std::max(control.period_ns, control.timer_ns) + 1;
}

std::vector<std::string> BpfSampler::omissions() const {
  if (kernel_.unfollowed_threads() == 0) return {};
  return {"Some threads are missing: the bpf engine follows 32,768 at once."};
}

std::vector<Notice> BpfSampler::warnings(uint64_t /*observations*/) const {
  if (lost_to_ring_ == 0) return {};
  return {
      fmt::format("{} lost because the kernel's ring buffer was full. Lower the rate, or leave "
                  "truestack more CPU time.",
                  format_count(lost_to_ring_, "sample was", "samples were"))};
}

}  // namespace truestack
