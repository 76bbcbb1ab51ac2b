#include "engines/ticks/polled_process.h"

#include <algorithm>

namespace truestack {

PolledProcess::PolledProcess(Target& target, pid_t pid, int64_t now, int64_t period_ns, bool pauses)
    : TargetProcess(target, pid, now),
      period_ns_(period_ns),
      request_{.pauses = pauses},
      poller_(*this, period_ns) {
  poller_.discover(now);
  listing_children_.restart(now);
}

bool PolledProcess::look(int64_t now, std::vector<pid_t>& children) {
  poller_.tidy(now);
  if (poller_.look(now)) {
    needs_upkeep_ = true;
    sink().note_running();
  }
  // The CPU clock learns of a running thread only at the scheduler's next tick, milliseconds late.
  if (python() != nullptr && poller_.has_unwatched()) {
    for (const pid_t namespace_tid : python()->threads().find_active()) {
      if (TargetThread* thread = find_thread(namespace_tid))
        poller_.wake(PolledThread::of(*thread), now);
    }
  }
  return !needs_upkeep_ || now < next_upkeep_ns_ || keep_up(now, children);
}

bool PolledProcess::keep_up(int64_t now, std::vector<pid_t>& children) {
  constexpr int64_t kUpkeepEveryNs = 400 * kMicrosecond;
  needs_upkeep_ = false;
  next_upkeep_ns_ = now + kUpkeepEveryNs;
  poller_.discover(now);
  if (has_exited()) return true;
  if (has_called_exec()) return false;
  find_children(now, children);
  if (!search_for_python(now)) needs_upkeep_ = true;
  if (python() != nullptr) bind_threads(now);
  return true;
}

void PolledProcess::find_children(int64_t now, std::vector<pid_t>& children) {
  for (PolledThread* thread : poller_.watched()) {
    if (std::exchange(thread->needs_child_search, false))
      std::ranges::copy(thread->activity.children(), std::back_inserter(children));
  }
  if (kernel_lists_children()) return;
  needs_upkeep_ = !listing_children_.take(now);
  if (!needs_upkeep_) std::ranges::copy(list_children(pid()), std::back_inserter(children));
}

void PolledProcess::bind_threads(int64_t now) {
  if (may_have_new_states()) {
    rebinding_.restart(now);
  } else if (python()->threads().is_settled()) {
    return;
  } else if (!rebinding_.take(now)) {
    needs_upkeep_ = true;
    return;
  }
  for (TargetThread* changed : bind_states()) {
    PolledThread& thread = PolledThread::of(*changed);
    poller_.wake(thread, now);
    thread.needs_sample = true;
  }
}

void PolledProcess::sample(int64_t now, const Tick& tick) {
  TaskPacer* pacer = tasks();
  // A thread that is blocked from the start is read only once, and its task should be known by
  // then.
  if (pacer != nullptr && tick.index == 0 && !has_exited()) pacer->read_ahead();
  for (PolledThread* thread : poller_.watched()) {
    if (thread->needs_sample) sample_thread(*thread, now, tick);
  }
  if (pacer != nullptr) has_exited() ? pacer->finish() : pacer->advance(tick.index);
  sink().read_memory(now, tick.time_ns);
}

void PolledProcess::sample_thread(PolledThread& thread, int64_t now, const Tick& tick) {
  ThreadSink& out = *thread.sink;
  // Of a thread that has run, the missed ticks are unknown, and so is any CPU time that it used
  // while it was thought to be asleep.
  const uint64_t known_until = tick.index - tick.missed;
  const uint64_t unseen = std::min(static_cast<uint64_t>(thread.unseen_cpu_ns / period_ns_),
                                   thread.standing_ticks(known_until));
  thread.unseen_cpu_ns %= period_ns_;
  count_standing(thread, known_until - unseen);
  thread.standing.reset();
  ThreadActivity& activity = thread.activity;
  thread.needs_sample = false;
  if (activity.state() == RunState::Gone || python() == nullptr) return;
  if (thread.bindings.empty() && program().native() == nullptr) return;

  request_.is_displaced = thread.displacement.is_by_us(activity, tick);
  const ThreadReader::Result& result = reader().read(thread, request_);
  const bool counts_as_running = thread.displacement.note_sample(
      activity, request_.is_displaced, result.method == ThreadReader::Method::Stopped);
  if (result.has_run_meanwhile) poller_.note_activity(thread, now);
  if (result.has_stale_state) doubt_states();
  needs_upkeep_ = needs_upkeep_ || result.has_run_meanwhile || result.has_stale_state;
  thread.needs_sample = !result.stands || request_.is_displaced;
  if (result.is_lost) out.lose(tick.missed + unseen + 1, tick.time_ns);

  const bool was_read_before = out.has_reading();
  if (!result.reading || !out.take(*result.reading, now)) return;
  if (was_read_before) out.lose(tick.missed + unseen, tick.time_ns);
  if (!thread.needs_sample) {
    thread.standing = tick;
  } else {
    using enum ThreadSink::Counted;
    out.count(1, tick.time_ns, counts_as_running ? OnCpu : AsRead);
  }
}

void PolledProcess::count_standing(PolledThread& thread, uint64_t end) const {
  const uint64_t ticks = thread.standing_ticks(end);
  if (ticks == 0) return;
  const int64_t time_ns = thread.standing->time_ns;
  thread.sink->count(ticks, time_ns, ThreadSink::Counted::AsRead);
  thread.standing = {.index = end, .time_ns = time_ns + static_cast<int64_t>(ticks) * period_ns_};
}

void PolledProcess::count_standing(uint64_t next_tick, bool is_last) {
  if (is_last && tasks() != nullptr) tasks()->finish();
  for (const auto& [tid, thread] : threads()) count_standing(PolledThread::of(*thread), next_tick);
}

}  // namespace truestack
