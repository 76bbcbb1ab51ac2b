#include "engines/ticks/polled_process.h"

#include <algorithm>

namespace truestack {

PolledProcess::PolledProcess(Target& target, pid_t pid, int64_t now, const TickOptions& options)
    : TargetProcess(target, pid, now),
      period_ns_(options.period_ns),
      request_{.pauses = options.pauses},
      poller_(*this, period_ns_) {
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
  if (is_replaced(now)) return false;
  find_children(now, children);
  if (!search_for_python(now)) needs_upkeep_ = true;
  if (python() != nullptr && may_read()) bind_threads(now);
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
  next_tick_ = tick.index + 1;
  sink().read_memory(now, tick.time_ns);
}

void PolledProcess::advance_tasks(uint64_t tick) {
  if (TaskPacer* pacer = tasks()) has_exited() ? pacer->finish() : pacer->advance(tick);
}

int64_t PolledProcess::start_of(const Tick& tick) const {
  return tick.time_ns - static_cast<int64_t>(tick.weight - 1) * period_ns_;
}

// Of a thread that has run, the missed ticks are unknown, and so is any CPU time that it used while
// it was thought to be asleep. Returns those ticks.
uint64_t PolledProcess::close_standing(PolledThread& thread, const Tick& tick) const {
  const uint64_t known_until = tick.index + 1 - tick.weight - tick.missed;
  const uint64_t unseen = std::min(static_cast<uint64_t>(thread.unseen_cpu_ns / period_ns_),
                                   thread.standing_ticks(known_until));
  thread.unseen_cpu_ns %= period_ns_;
  // One that is gone has woken some time since the last look, as a new one has begun.
  const uint64_t last_ticks = thread.activity.state() == RunState::Gone ? tick.weight / 2 : 0;
  count_standing(thread, known_until - unseen + last_ticks);
  thread.standing.reset();
  return tick.missed + unseen;
}

void PolledProcess::end_standing(PolledThread& thread, int64_t time_ns) {
  const auto running_from = static_cast<uint64_t>(std::max<int64_t>(time_ns, 0) / period_ns_);
  count_standing(thread, thread.is_watched ? next_tick_ : std::min(next_tick_, running_from));
  thread.standing.reset();
  thread.needs_sample = true;
  poller_.wake(thread, now_ns());
  sink().note_running();
  needs_upkeep_ = true;
}

const ThreadReader::Result& PolledProcess::read(PolledThread& thread, int64_t now) {
  const ThreadReader::Result& result = reader().read(thread, request_);
  if (result.has_run_meanwhile) poller_.note_activity(thread, now);
  if (result.has_stale_state) doubt_states();
  needs_upkeep_ = needs_upkeep_ || result.has_run_meanwhile || result.has_stale_state;
  thread.needs_sample = !result.stands || request_.is_displaced;
  return result;
}

void PolledProcess::try_visit(PolledThread& thread, int64_t now) {
  if (!thread.visits.try_one(thread.activity, target())) return;
  if (thread.activity.poll()) poller_.note_activity(thread, now);
  request_.is_displaced = thread.activity.state() == RunState::Runnable;
}

void PolledProcess::sample_thread(PolledThread& thread, int64_t now, const Tick& tick) {
  ThreadSink& out = *thread.sink;
  ThreadActivity& activity = thread.activity;
  const uint64_t unknown = close_standing(thread, tick);
  thread.needs_sample = false;
  if (activity.state() == RunState::Gone || python() == nullptr || !may_read()) return;
  const bool is_timed = request_.only_at_rest = samples_itself(thread);
  if (thread.bindings.empty() && program().native() == nullptr) {
    thread.absences.restart();
    if (!is_timed && activity.state() == RunState::Running && python()->threads().is_settled())
      count_frameless(thread, tick);
    return;
  }
  thread.absences.note_look(now, activity.cpu_time_ns(), activity.arrivals(), tick.weight);
  if (is_timed) out.lose(thread.absences.take_unseen(), tick.time_ns);

  request_.is_displaced = thread.displacement.is_by_us(activity, tick);
  if (is_timed && (request_.is_displaced || activity.state() == RunState::Running)) {
    thread.displacement.note_sample(activity, tick, request_.is_displaced, false);
    thread.needs_sample = true;
    return;
  }
  if (!is_timed && !request_.pauses) try_visit(thread, now);
  const ThreadReader::Result& result = read(thread, now);
  if (result.reading) thread.visits.note_reading(*result.reading);
  const bool was_displaced = thread.displacement.note_sample(
      activity, tick, request_.is_displaced, result.method == ThreadReader::Method::Stopped);
  if (result.is_lost) out.lose(unknown + tick.weight, tick.time_ns);
  if (!result.reading) return;

  const bool is_on_cpu = was_displaced || result.reading->state == RunState::Running;
  const bool was_read_before = out.has_reading();
  if (!out.take(*result.reading, now)) {
    thread.absences.restart();
    if (is_on_cpu) count_frameless(thread, tick);
    return;
  }
  if (was_read_before && !is_timed) out.lose(unknown, tick.time_ns);
  if (!is_on_cpu) {
    count_absence(thread, tick, !was_read_before);
  } else if (const uint64_t ticks = thread.earn(tick)) {
    out.weigh(ticks, thread.in_order(start_of(tick)), ThreadSink::Counted::OnCpu);
    note_peek(thread, ticks);
  } else if (tick.weight == 1) {
    thread.absences.count(1);
    out.weigh(1, thread.in_order(tick.time_ns), ThreadSink::Counted::WaitingForCpu);
  }
}

void PolledProcess::count_frameless(PolledThread& thread, const Tick& tick) const {
  thread.sink->weigh_frameless(thread.earn(tick), thread.in_order(start_of(tick)));
}

void PolledProcess::count_absence(PolledThread& thread, const Tick& tick, bool is_first) const {
  const bool stands = !thread.needs_sample;
  const uint64_t ticks =
      std::min(thread.absences.allowed(), is_first ? tick.weight - tick.weight / 2 : tick.weight);
  if (stands && ticks == 1 && tick.weight == 1) {
    thread.standing = tick;
    return;
  }
  if (stands) thread.standing = {.index = tick.index + 1, .time_ns = tick.time_ns + period_ns_};
  if (ticks == 0) return;
  thread.absences.count(ticks);
  thread.sink->weigh(ticks, thread.in_order(start_of(tick)), ThreadSink::Counted::AsRead);
}

void PolledProcess::count_standing(PolledThread& thread, uint64_t end) const {
  const uint64_t ticks = thread.standing_ticks(end);
  if (ticks == 0) return;
  const int64_t time_ns = thread.in_order(thread.standing->time_ns);
  thread.sink->count(ticks, time_ns, ThreadSink::Counted::AsRead);
  thread.absences.count(ticks);
  thread.latest_ns += static_cast<int64_t>(ticks - 1) * period_ns_;
  thread.standing = {.index = end, .time_ns = thread.latest_ns + period_ns_};
}

void PolledProcess::count_standing(uint64_t next_tick) {
  for (const auto& [tid, thread] : threads()) count_standing(PolledThread::of(*thread), next_tick);
}

void PolledProcess::finish(uint64_t next_tick) {
  if (tasks() != nullptr) tasks()->finish();
  count_standing(next_tick);
}

}  // namespace truestack
