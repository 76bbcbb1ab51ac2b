#include "engines/ticks/tick_sampler.h"

#include "os/self/kernel.h"
#include "os/self/signals.h"

namespace truestack {
namespace {

// Going to sleep and waking again takes about this long.
constexpr int64_t kShortestSleepNs = 10 * kMicrosecond;
constexpr int64_t kLongestWaitNs = 30 * kMillisecond;
constexpr int64_t kIdleDiscount = 4;
// A reading also stands for the time by which a busy machine has kept us from it, up to this.
constexpr int64_t kUsualDelayNs = 30 * kMillisecond;

// For the cost of a sleep, which gVisor's clocks can't tell.
int64_t sleep_clock_ns() { return is_gvisor() ? 0 : own_cpu_ns(); }

}  // namespace

TickSampler::TickSampler(Target& target, const TickOptions& options)
    : target_(target),
      options_(options),
      processes_([this](pid_t pid) {
        auto process = make_process(pid, look_ns_);
        process->find_threads(look_ns_);
        return process;
      }),
      budget_(options.period_ns, now_ns(), is_gvisor()) {}

std::unique_ptr<PolledProcess> TickSampler::make_process(pid_t pid, int64_t now) {
  return std::make_unique<PolledProcess>(target_, pid, now, options_);
}

void TickSampler::follow(pid_t pid) {
  look_ns_ = now_ns();
  processes_.add(pid);
}

bool TickSampler::has_exited(pid_t pid) {
  const PolledProcess* process = processes_.find(pid);
  return process == nullptr || process->has_exited();
}

void TickSampler::look(int64_t now) {
  listen(now, INT64_MAX);
  look_at_all(now);
}

void TickSampler::look_at_all(int64_t now) {
  look_ns_ = now;
  found_.clear();
  for (const auto& [pid, process] : processes_) look_at(*process);
  while (!found_.empty()) {
    PolledProcess* process = processes_.add(found_.back());
    found_.pop_back();
    if (process != nullptr) look_at(*process);
  }
}

void TickSampler::look_at(PolledProcess& process) {
  if (!process.look(look_ns_, found_)) restart(process).look(look_ns_, found_);
}

PolledProcess& TickSampler::restart(PolledProcess& process) {
  process.finish(next_tick_);
  return processes_.restart(process.pid());
}

int64_t TickSampler::start() {
  const int64_t first = now_ns();
  // The first tick reads every thread, which can take many periods. The clock waits for it.
  look(first);
  sample(first, {});
  for (const auto& [pid, process] : processes_) process->advance_tasks(0);
  idle_since_ns_ = start_ns_ = std::max(first, now_ns() - options_.period_ns);
  ticker_.emplace(options_.period_ns, start_ns_, static_cast<uint64_t>(start_ns_));
  return start_ns_;
}

int64_t TickSampler::advance(int64_t end) {
  int64_t now = now_ns();
  // At a low rate, programs and children must still be found while they live.
  const int64_t next_look = std::clamp(
      rest_until_ns_, now + std::clamp((now - start_ns_) / 8, 2 * kMillisecond, 10 * kMillisecond),
      now + kLongestWaitNs);
  // Tasks have a pace of their own.
  const int64_t due = std::max(ticker_->deadline_ns(), options_.reads_tasks ? 0 : rest_until_ns_);
  const int64_t cpu_before = sleep_clock_ns();
  wait_until(std::min({due, next_look, now + longest_pause_ns(), end}));
  const int64_t waking_cost_ns = sleep_clock_ns() - cpu_before;
  listen(now_ns(), end);

  now = now_ns();
  std::optional<Tick> tick;
  if (due <= now && due < end) tick = ticker_->take(std::min(now, end - 1));
  if (now >= rest_until_ns_) read(now, tick, options_.reads_tasks ? 0 : waking_cost_ns);
  if (tick) {
    for (const auto& [pid, process] : processes_) process->advance_tasks(tick->index);
  }
  return now_ns();
}

void TickSampler::read(int64_t now, const std::optional<Tick>& tick, int64_t waking_cost_ns) {
  const int64_t cpu_before = work_clock_ns();
  const int64_t stopped_before = target_.tracer.stopped_ns();
  const int64_t visits_before = target_.next_visit_ns;
  look_at_all(now);
  if (tick) sample(now, *tick);
  const int64_t done = now_ns();
  if (tick) idle_since_ns_ = done;
  if (options_.pauses) {
    // However high the rate, the target runs for at least as long as it was stopped.
    rest_until_ns_ = done + target_.tracer.stopped_ns() - stopped_before;
    return;
  }
  // On a CPU that nobody wants, we take next to nothing from the target, unless we visit its own.
  const bool is_cheap = reads_running_threads() && target_.next_visit_ns == visits_before &&
                        idle_.has_spare_cpu(done);
  const int64_t cost_ns = waking_cost_ns + work_clock_ns() - cpu_before;
  rest_until_ns_ = budget_.spend(is_cheap ? cost_ns / kIdleDiscount : cost_ns, done);
}

void TickSampler::wait_until(int64_t deadline) {
  constexpr int64_t kStragglerCheckNs = 200 * kMicrosecond;
  Tracer& tracer = target_.tracer;
  for (int64_t now = now_ns(); now < deadline && !has_pending_signal() && !has_news();
       now = now_ns()) {
    if (deadline - now > kShortestSleepNs) {
      slept_at_cpu_ns_ = sleep_clock_ns();
      sleep(tracer.has_stragglers() ? std::min(deadline, now + kStragglerCheckNs) : deadline);
    }
    if (tracer.has_stragglers()) tracer.release_stragglers();
  }
  if (tracer.has_stragglers()) tracer.release_stragglers();
}

void TickSampler::sample(int64_t now, Tick tick) {
  const uint64_t passed = tick.index - next_tick_;
  const int64_t rested_ns = std::max<int64_t>(rest_until_ns_ - idle_since_ns_, 0);
  const auto excused = static_cast<uint64_t>((rested_ns + kUsualDelayNs) / options_.period_ns);
  tick.weight = 1 + (options_.pauses ? 0 : std::min(passed, excused));
  tick.missed = passed + 1 - tick.weight;
  tick.idle_ns = now - idle_since_ns_;
  tick.slept_at_cpu_ns = slept_at_cpu_ns_;
  ++ticks_;
  for (const auto& [pid, process] : processes_) process->sample(now, tick);
  next_tick_ = tick.index + 1;
  processes_.forget_if([&](PolledProcess& process) {
    if (!process.is_reaped()) return false;
    process.finish(next_tick_);
    return true;
  });
}

void TickSampler::flush(int64_t now, bool is_last) {
  if (is_last) listen(now, now);
  if (is_last && !options_.pauses && ticker_->deadline_ns() < now)
    read(now_ns(), ticker_->take(now - 1), 0);
  for (const auto& [pid, process] : processes_) {
    is_last ? process->finish(next_tick_) : process->count_standing(next_tick_);
    process->sink().flush(is_last);
  }
}

}  // namespace truestack
