#include "target/sampled_process.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr int64_t kUpkeepEveryNs = 400 * kMicrosecond;

bool is_in_selectors(const Stacks& stacks, const std::optional<Observation>& observation) {
  return observation &&
         stacks[stacks[stacks.innermost_function(observation->sample.stack)].file].ends_with(
             "/selectors.py");
}

}  // namespace

SampledProcess::SampledProcess(Session& session, pid_t pid, int64_t now, bool is_root)
    : session_(session), pid_(pid), is_root_(is_root), stop_policy_(pid) {
  start_program(now);
}

void SampledProcess::start_program(int64_t now) {
  program_.emplace(session_, pid_, now);
  threads_.emplace(session_, pid_);
  threads_->discover(now);
  stop_policy_ = StopPolicy(pid_);
  needs_binding_ = true;
  listing_children_.restart(now);
}

void SampledProcess::look(int64_t now, uint64_t next_tick, std::vector<pid_t>& children) {
  threads_->tidy(now);
  if (threads_->look(now)) {
    needs_upkeep_ = true;
    program_->note_running();
  }
  if (is_python() && threads_->has_unwatched()) wake_active_threads(now);
  if (needs_upkeep_ && now >= next_upkeep_ns_) keep_up(now, next_tick, children);
}

// The CPU clock learns of a running thread only at the scheduler's next tick, milliseconds late.
void SampledProcess::wake_active_threads(int64_t now) {
  for (const pid_t namespace_tid : program_->python()->threads().find_active()) {
    if (SampledThread* thread = find_thread(namespace_tid)) threads_->wake(*thread, now);
  }
}

SampledThread* SampledProcess::find_thread(pid_t namespace_tid) {
  const auto tid = tid_by_namespace_tid_.find(namespace_tid);
  if (tid == tid_by_namespace_tid_.end()) return nullptr;
  const auto thread = threads_->all().find(tid->second);
  return thread == threads_->all().end() ? nullptr : &thread->second;
}

void SampledProcess::keep_up(int64_t now, uint64_t next_tick, std::vector<pid_t>& children) {
  needs_upkeep_ = false;
  next_upkeep_ns_ = now + kUpkeepEveryNs;
  if (threads_->discover(now)) needs_binding_ = true;
  if (has_exited()) return;
  stop_policy_.forget_exited(*threads_);
  if (program_->is_replaced(threads_->live_tid())) {
    for (auto& [tid, thread] : threads_->all()) thread.timeline.end_standing(next_tick);
    finish_tasks();
    start_program(now);
  }

  for (SampledThread* thread : threads_->watched()) {
    if (!std::exchange(thread->needs_child_search, false)) continue;
    const std::vector<pid_t> found = thread->activity.children();
    thread->has_children = !found.empty() || !kernel_lists_children();
    children.insert(children.end(), found.begin(), found.end());
  }
  if (!kernel_lists_children()) {
    needs_upkeep_ = !listing_children_.take(now);
    if (!needs_upkeep_) std::ranges::copy(list_children(pid_), std::back_inserter(children));
  }

  if (!program_->search(threads_->live_tid(), now, is_root_)) needs_upkeep_ = true;
  if (!is_python()) return;
  ThreadList& states = program_->python()->threads();
  if (needs_binding_ || states.may_have_grown()) {
    rebinding_.restart(now);
    bind_threads(now);
  } else if (!states.is_settled()) {
    if (rebinding_.take(now)) {
      bind_threads(now);
    } else {
      needs_upkeep_ = true;
    }
  }
}

void SampledProcess::bind_threads(int64_t now) {
  needs_binding_ = false;
  tid_by_namespace_tid_.clear();
  for (const auto& [tid, thread] : threads_->all())
    tid_by_namespace_tid_[thread.activity.namespace_tid()] = tid;
  std::vector<pid_t> namespace_tids;
  namespace_tids.reserve(tid_by_namespace_tid_.size());
  for (const auto& [namespace_tid, tid] : tid_by_namespace_tid_)
    namespace_tids.push_back(namespace_tid);
  ThreadList& list = program_->python()->threads();
  list.refresh(namespace_tids);

  std::map<pid_t, std::vector<PythonThread>> states;
  for (const PythonThread& state : list.all()) states[state.tid].push_back(state);
  for (auto& [tid, thread] : threads_->all()) {
    const std::vector<PythonThread>& own = states[thread.activity.namespace_tid()];
    if (std::ranges::equal(own, thread.bindings, {}, {}, &Binding::state)) continue;
    thread.bindings.clear();
    for (const PythonThread& state : own) thread.bindings.push_back({state});
    threads_->wake(thread, now);
    thread.needs_sample = true;
  }
}

void SampledProcess::sample(int64_t now, const Tick& tick) {
  // A thread that is blocked from the start is read only once, and its task should be known by
  // then.
  TaskSampler* tasks = has_exited() ? nullptr : program_->tasks();
  if (tasks != nullptr && tick.index == 0) tasks->read_ahead(thread_finder());
  for (SampledThread* thread : threads_->watched()) {
    if (thread->needs_sample) sample_thread(*thread, now, tick);
  }
  if (tasks != nullptr) tasks->advance(tick, thread_finder());
  if (has_exited()) finish_tasks();
  program_->record_memory(now, tick.time_ns);
}

void SampledProcess::sample_thread(SampledThread& thread, int64_t now, const Tick& tick) {
  // Of a thread that has run, the missed ticks are unknown, and so is any CPU time that it used
  // while it was thought to be asleep.
  const uint64_t known_until = tick.index - tick.missed;
  const uint64_t unseen =
      std::min(static_cast<uint64_t>(thread.unseen_cpu_ns / session_.options.period_ns),
               thread.timeline.unwritten_ticks(known_until));
  thread.unseen_cpu_ns %= session_.options.period_ns;
  thread.timeline.end_standing(known_until - unseen);
  ThreadActivity& activity = thread.activity;
  thread.needs_sample = false;
  if (activity.state() == RunState::Gone) return;
  if (thread.bindings.empty() && program_->native() == nullptr) {
    if (!is_python() || session_.options.engine != Engine::Pause ||
        activity.state() != RunState::Sleeping)
      return;
    if (const auto call = activity.blocked_call()) stop_policy_.note_call(activity, *call, false);
    return;
  }

  const bool was_displaced = thread.displacement.is_by_us(activity, tick);
  const bool was_sleeping = activity.state() == RunState::Sleeping;
  Observer::Result result = program_->observer().observe(
      activity, thread.bindings,
      {stop_policy_.may_stop(thread), was_displaced, thread.wakefulness.is_steady(activity)});
  if (was_sleeping && !result.call) thread.wakefulness.distrust(activity);
  if (result.was_stopped) thread.wakefulness.note_stop();
  const bool counts_as_running =
      thread.displacement.note_sample(activity, was_displaced, result.was_stopped);
  if (result.has_run_meanwhile) {
    threads_->note_activity(thread, now);
    needs_upkeep_ = true;
  }
  thread.needs_sample = !result.stands || was_displaced;
  if (result.has_stale_state) needs_binding_ = needs_upkeep_ = true;
  if (result.call)
    stop_policy_.note_call(activity, *result.call,
                           is_in_selectors(session_.profile.stacks, result.observation));
  if (!result.observation) {
    if (result.is_lost) thread.timeline.lose(tick.missed + unseen + 1, tick.time_ns);
    return;
  }

  thread.timeline.lose(tick.missed + unseen, tick.time_ns);
  thread.timeline.thread = thread.row.use(session_, *program_, thread.subject(), now);
  if (counts_as_running) {
    result.observation->sample.state.set(StateBit::OnCpu, true);
    result.observation->sample.wait = WaitReason::None;
  }
  if (thread.needs_sample) {
    thread.timeline.add(*result.observation, tick);
  } else {
    thread.timeline.add_standing(*result.observation, tick);
  }
}

TaskSampler::ThreadFinder SampledProcess::thread_finder() {
  return [this](pid_t namespace_tid) {
    const SampledThread* thread = find_thread(namespace_tid);
    return thread == nullptr ? ThreadId::None : thread->timeline.thread;
  };
}

void SampledProcess::finish_tasks() {
  if (TaskSampler* tasks = program_->tasks()) tasks->finish(thread_finder());
}

void SampledProcess::flush(uint64_t next_tick, bool is_last) {
  if (is_last) finish_tasks();
  ThreadRow::Renaming renaming(session_, *program_, is_last);
  for (auto& [tid, thread] : threads_->all()) {
    thread.timeline.write_standing(next_tick);
    renaming.visit(thread.row, thread.subject());
  }
}

void SampledProcess::renew(ProfileCopier& keep) {
  program_->renew(keep);
  for (auto& [tid, thread] : threads_->all()) {
    thread.row.renew(keep);
    thread.timeline.renew(keep);
  }
}

}  // namespace truestack
