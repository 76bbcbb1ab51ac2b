#include "engines/ticks/tick_sampler.h"

#include "os/self/signals.h"

namespace truestack {
namespace {

// Going to sleep and waking again takes about this long.
constexpr int64_t kShortestSleepNs = 10 * kMicrosecond;

}  // namespace

void TickSampler::follow(pid_t pid, bool thorough) {
  processes_.try_emplace(pid, session_, pid, now_ns(), thorough);
}

bool TickSampler::has_exited(pid_t pid) {
  const auto process = processes_.find(pid);
  return process == processes_.end() || process->second.has_exited();
}

void TickSampler::look(int64_t now) {
  found_.clear();
  for (auto& [pid, process] : processes_) process.look(now, next_tick_, found_);
  while (!found_.empty()) {
    const pid_t pid = found_.back();
    found_.pop_back();
    if (processes_.contains(pid) || pid == getpid()) continue;
    processes_.try_emplace(pid, session_, pid, now, false)
        .first->second.look(now, next_tick_, found_);
  }
}

int64_t TickSampler::start() {
  const int64_t period_ns = session_.options.period_ns;
  const int64_t first = now_ns();
  // The first tick reads every thread, which can take many periods. The clock waits for it.
  look(first);
  sample(first, {});
  idle_since_ns_ = start_ns_ = std::max(first, now_ns() - period_ns);
  ticker_.emplace(period_ns, start_ns_, static_cast<uint64_t>(start_ns_));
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
  const int64_t stopped_before = session_.tracer.stopped_ns();
  sample(now, tick);
  idle_since_ns_ = now = now_ns();
  // However high the rate, the target runs for at least as long as it was stopped.
  rest_until_ns_ = now + session_.tracer.stopped_ns() - stopped_before;
  return now;
}

void TickSampler::wait_until(int64_t deadline) {
  constexpr int64_t kStragglerCheckNs = 200 * kMicrosecond;
  Tracer& tracer = session_.tracer;
  for (int64_t now = now_ns(); now < deadline && !has_pending_signal(); now = now_ns()) {
    if (deadline - now > kShortestSleepNs) {
      slept_at_cpu_ns_ = own_cpu_ns();
      sleep_until(tracer.has_stragglers() ? std::min(deadline, now + kStragglerCheckNs) : deadline);
    }
    if (tracer.has_stragglers()) tracer.release_stragglers();
  }
  if (tracer.has_stragglers()) tracer.release_stragglers();
}

void TickSampler::sample(int64_t now, Tick tick) {
  ++*session_.profile.info.quality.ticks;
  for (auto& [pid, process] : processes_) process.sample(now, tick);
  next_tick_ = tick.index + 1;
  std::erase_if(processes_, [](const auto& entry) { return entry.second.is_reaped(); });
}

void TickSampler::flush(int64_t /*now*/, bool is_last) {
  for (auto& [pid, process] : processes_) process.flush(next_tick_, is_last);
}

void TickSampler::renew(ProfileCopier& keep) {
  for (auto& [pid, process] : processes_) process.renew(keep);
}

}  // namespace truestack
