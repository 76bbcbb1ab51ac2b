#include "engines/bpf/bpf_sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr int64_t kDrainEveryNs = 5 * kMillisecond;
constexpr int64_t kSearchEveryNs = kMillisecond;
constexpr int64_t kLongestChoreNs = 5 * kMillisecond;
constexpr int64_t kUpkeepPerProcessNs = 200 * kMicrosecond;
constexpr int64_t kAccountEveryNs = 50 * kMillisecond;
constexpr int64_t kChildSearchEveryNs = 50 * kMillisecond;
constexpr int64_t kChildSearchPauseFactor = 200;
constexpr uint64_t kManyLeavings = 10'000;
constexpr int64_t kShortRunNs = 100 * kMicrosecond;
// A process that forks and exits is outlived by a child that has yet to be heard from.
constexpr int64_t kKeepImageNs = 2 * kSecond;

// The ring aligns records to eight bytes, and the kernel has bounded every count in them.
template <typename Record>
const Record& as(const void* record) {
  return *static_cast<const Record*>(record);
}

}  // namespace

BpfSampler::BpfSampler(Target& target, KernelSampler& kernel, bool reads_tasks)
    : target_(target), kernel_(kernel), reads_tasks_(reads_tasks), processes_([this](pid_t pid) {
        return std::make_unique<WatchedProcess>(target_, kernel_, pid);
      }) {}

// A thread that starts meanwhile may come from one that is not watched yet, so this repeats.
void BpfSampler::watch_threads(pid_t pid) {
  constexpr int kMostRounds = 8;
  std::set<pid_t> tried;
  for (int round = 0; round < kMostRounds; ++round) {
    const size_t before = tried.size();
    for (const pid_t tid : list_ids(fmt::format("/proc/{}/task", pid))) {
      if (!tried.insert(tid).second) continue;
      const int failure = kernel_.watch(tid);
      if (failure == 0 || failure == ESRCH) continue;
      target_.note_obstacle(Notice("cannot open perf events for process {}: {}. {}",
                                   std::to_string(pid), describe_errno(failure),
                                   failure == EMFILE
                                       ? "Each thread takes two descriptors: raise ulimit -Hn."
                                       : Notice("Use sudo, or {}.", setting("engine", "pause"))));
      return;
    }
    if (tried.size() == before) break;
  }
}

void BpfSampler::follow(pid_t pid) {
  processes_.follow(pid, [&](pid_t each) { watch_threads(each); });
}

// Children inherit their parent's perf events, but a setuid program such as sudo sheds them.
void BpfSampler::find_unwatched_children(int64_t now) {
  const int64_t cpu_before = own_cpu_ns();
  std::set<pid_t> unheard;
  std::vector<pid_t> unwatched;
  for (const auto& [pid, process] : processes_) {
    if (process->has_replaced_program_unheard()) unwatched.push_back(pid);
    for (const pid_t child : list_children(pid)) {
      if (processes_.find(child) != nullptr) continue;
      if (unheard_children_.contains(child))
        unwatched.push_back(child);
      else
        unheard.insert(child);
    }
  }
  unheard_children_ = std::move(unheard);
  for (const pid_t pid : unwatched) {
    if (WatchedProcess* old = processes_.find(pid)) old->flush(end_ns_, true);
    processes_.forget(pid);
    follow(pid);
  }
  next_child_search_ns_ =
      now + std::max(kChildSearchEveryNs, (own_cpu_ns() - cpu_before) * kChildSearchPauseFactor);
}

bool BpfSampler::has_exited(pid_t pid) {
  const WatchedProcess* process = processes_.find(pid);
  return process == nullptr || process->is_over();
}

void BpfSampler::search(WatchedProcess& process, int64_t now) {
  if (!process.search(now)) return;
  Program& program = process.program();
  if (images_.contains(program.identity())) return;
  try {
    const Runtime& runtime = program.python()->runtime();
    if (!kernel_.add_program(program.identity(), walker_program(runtime.layout, runtime.address)))
      throw Error("the bpf engine follows 2,048 Python programs at once. Use {}.",
                  setting("engine", "pause"));
    images_.try_emplace(program.identity(), Image{program.heritage(), now});
  } catch (const Error& obstacle) {
    target_.note_obstacle(notice_of(obstacle));
  }
}

WatchedProcess& BpfSampler::process_of(uint32_t kernel_pid, uint32_t parent_pid,
                                       uint64_t identity) {
  const auto pid = static_cast<pid_t>(kernel_pid);
  WatchedProcess* known = processes_.find(pid);
  const bool is_new = known == nullptr || !known->may_run(identity);
  if (is_new && known != nullptr) known->flush(end_ns_, true);
  WatchedProcess& process = is_new ? processes_.restart(pid) : *known;
  process.note_identity(identity);
  if (process.python() == nullptr) {
    if (const auto image = images_.find(identity); image != images_.end())
      process.inherit(image->second.heritage, static_cast<pid_t>(parent_pid));
  }
  return process;
}

void BpfSampler::take_event(const ts_event& event) {
  const auto kept = captures_.find(event.tid);
  std::optional<Capture> capture;
  if (kept != captures_.end()) capture = decode_capture(kept->second, event.time_ns);
  WatchedProcess& process = process_of(event.pid, event.parent_pid, event.identity);
  if (std::cmp_less(event.time_ns, end_ns_)) {
    lost_to_ring_ += event.lost_to_ring;
    leavings_ += event.leavings;
    cpu_ticks_ += (event.cause & TS_TICK) != 0 ? 1 : 0;
    process.add_event(event, decoder_, capture);
  } else {
    process.add_late_event(event, end_ns_);
  }
  if (kept != captures_.end()) captures_.erase(kept);
}

// Ends at the first event from after `now`, because busy threads may never let the ring run dry.
void BpfSampler::drain(int64_t now) {
  kernel_.drain([&](std::string_view record) {
    const uint32_t kind = as<uint32_t>(record.data());
    if (kind == TS_CAPTURE) {
      captures_[as<ts_capture>(record.data()).tid] = record;
    } else if (kind == TS_CODE) {
      const auto& code = as<ts_code>(record.data());
      Program& program = process_of(code.pid, code.parent_pid, code.identity).program();
      if (program.python() != nullptr)
        decoder_.add_code(code, program.python()->runtime().layout, program.memory());
    } else {
      const auto& event = as<ts_event>(record.data());
      take_event(event);
      return std::cmp_less(event.time_ns, now);
    }
    return true;
  });
  if (decoder_.is_full()) {
    kernel_.forget_code();
    decoder_.start_over();
  }
}

void BpfSampler::keep_up(int64_t now, int64_t deadline) {
  next_upkeep_ns_ = now + std::max(kSearchEveryNs, std::ssize(processes_) * kUpkeepPerProcessNs);
  for (const auto& [pid, process] : processes_) process->keep_up(std::min(now, end_ns_), deadline);
  for (const auto& [pid, process] : processes_) {
    if (process->is_over()) process->flush(end_ns_, true);
  }
  processes_.forget_if(std::mem_fn(&WatchedProcess::is_over));
}

void BpfSampler::keep_accounts(int64_t now) {
  next_accounting_ns_ = now + kAccountEveryNs;
  for (const auto& [pid, process] : processes_) {
    lost_to_short_threads_ += process->account_for_short_threads(now);
    if (const auto image = images_.find(process->program().identity()); image != images_.end())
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
    for (const auto& [pid, process] : processes_) {
      process->keep_up(now, now);
      search(*process, now);
      process->read_tasks_ahead();
    }
    kernel_.start(start_ns_ = now_ns());
    const auto period_ns = static_cast<int64_t>(kernel_.control().period_ns);
    if (reads_tasks_) task_ticker_.emplace(period_ns, start_ns_, static_cast<uint64_t>(start_ns_));
    return;
  }
  drain(now);
  for (const auto& [pid, process] : processes_) search(*process, now);
  if (now >= next_upkeep_ns_) keep_up(now, now_ns() + kLongestChoreNs);
  if (now >= next_accounting_ns_) keep_accounts(now);
  if (now >= next_child_search_ns_) find_unwatched_children(now_ns());
}

// Only the kernel can say what a wrapper starts, so the clock runs from the first look.
int64_t BpfSampler::start() {
  if (start_ns_ == 0) look(now_ns());
  return start_ns_;
}

int64_t BpfSampler::advance(int64_t end) {
  end_ns_ = end;
  int64_t now = now_ns();
  const bool is_any_starting = std::ranges::any_of(
      processes_, [&](const auto& entry) { return entry.second->may_be_starting_python(now); });
  const int64_t task_tick = task_ticker_ ? task_ticker_->deadline_ns() : INT64_MAX;
  kernel_.wait_until(
      std::min({now + (is_any_starting ? kSearchEveryNs : kDrainEveryNs), task_tick, end}));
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
      keep_up(now_ns(), INT64_MAX);
    }
  }
  for (const auto& [pid, process] : processes_) process->flush(now, is_last);
  const ts_control& control = kernel_.control();
  ticks_ =
      static_cast<uint64_t>(now - start_ns_) / std::max(control.period_ns, control.timer_ns) + 1;
}

std::vector<Notice> BpfSampler::warnings(uint64_t observations) const {
  std::vector<Notice> warnings;
  const auto cpu_ns = static_cast<int64_t>(cpu_ticks_ * kernel_.control().period_ns);
  if (leavings_ > kManyLeavings && cpu_ns < static_cast<int64_t>(leavings_) * kShortRunNs) {
    warnings.emplace_back(
        "threads left their CPUs {}, after short runs. Under bpf each leaving costs microseconds, "
        "so {} slows this program less.",
        format_count(leavings_, "time", "times"), setting("engine", "pause"));
  }
  if (lost_to_ring_ != 0) {
    warnings.emplace_back(
        fmt::format("{} lost because the kernel's ring buffer was full. Lower the rate, or leave "
                    "truestack more CPU time.",
                    format_count(lost_to_ring_, "sample was", "samples were")));
  }
  if (lost_to_short_threads_ > observations / 100) {
    warnings.emplace_back(
        "{} lost in threads that lived too briefly for the bpf engine's timer. {} sees more of "
        "those.",
        format_count(lost_to_short_threads_, "sample was", "samples were"),
        setting("engine", "pause"));
  }
  return warnings;
}

}  // namespace truestack
