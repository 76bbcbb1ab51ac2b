#include "engines/ticks/tick_sampler.h"

#include "os/self/signals.h"

namespace truestack {
namespace {

// Going to sleep and waking again takes about this long.
constexpr int64_t kShortestSleepNs = 10 * kMicrosecond;

}  // namespace

TickSampler::TickSampler(Target& target, int64_t period_ns, bool pauses)
    : tracer_(target.tracer), period_ns_(period_ns), processes_([=, this, &target](pid_t pid) {
        return std::make_unique<PolledProcess>(target, pid, look_ns_, period_ns, pauses);
      }) {}

void TickSampler::follow(pid_t pid) {
  look_ns_ = now_ns();
  processes_.add(pid);
}

bool TickSampler::has_exited(pid_t pid) {
  const PolledProcess* process = processes_.find(pid);
  return process == nullptr || process->has_exited();
}

void TickSampler::look(int64_t now) {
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
  if (process.look(look_ns_, found_)) return;
  process.count_standing(next_tick_, true);
  processes_.restart(process.pid()).look(look_ns_, found_);
}

int64_t TickSampler::start() {
  const int64_t first = now_ns();
  // The first tick reads every thread, which can take many periods. The clock waits for it.
  look(first);
  sample(first, {});
  idle_since_ns_ = start_ns_ = std::max(first, now_ns() - period_ns_);
  ticker_.emplace(period_ns_, start_ns_, static_cast<uint64_t>(start_ns_));
  return start_ns_;
}

int64_t TickSampler::advance(int64_t end) {
  int64_t now = now_ns();
  // At a low rate, programs and children must still be found while they live.
  const int64_t next_look =
      now + std::clamp((now - start_ns_) / 8, 2 * kMillisecond, 10 * kMillisecond);
  const int64_t due = std::max(ticker_->deadline_ns(), rest_until_ns_);
  wait_until(std::min({due, next_look, end}));
  now = now_ns();
  look(now);
  if (now < due || due >= end) return now;

  Tick tick = ticker_->take(std::min(now, end - 1));
  tick.idle_ns = now - idle_since_ns_;
  tick.slept_at_cpu_ns = slept_at_cpu_ns_;
  const int64_t stopped_before = tracer_.stopped_ns();
  sample(now, tick);
  idle_since_ns_ = now = now_ns();
  // However high the rate, the target runs for at least as long as it was stopped.
  rest_until_ns_ = now + tracer_.stopped_ns() - stopped_before;
  return now;
}

void TickSampler::wait_until(int64_t deadline) {
  constexpr int64_t kStragglerCheckNs = 200 * kMicrosecond;
  for (int64_t now = now_ns(); now < deadline && !has_pending_signal(); now = now_ns()) {
    if (deadline - now > kShortestSleepNs) {
      slept_at_cpu_ns_ = own_cpu_ns();
      sleep_until(tracer_.has_stragglers() ? std::min(deadline, now + kStragglerCheckNs)
                                           : deadline);
    }
    if (tracer_.has_stragglers()) tracer_.release_stragglers();
  }
  if (tracer_.has_stragglers()) tracer_.release_stragglers();
}

void TickSampler::sample(int64_t now, Tick tick) {
  ++ticks_;
  for (const auto& [pid, process] : processes_) process->sample(now, tick);
  next_tick_ = tick.index + 1;
  processes_.forget_if(std::mem_fn(&PolledProcess::is_reaped));
}

void TickSampler::flush(int64_t /*now*/, bool is_last) {
  for (const auto& [pid, process] : processes_) {
    process->count_standing(next_tick_, is_last);
    process->sink().flush(is_last);
  }
}

}  // namespace truestack
