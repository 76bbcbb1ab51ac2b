#include "engines/bpf/watched_process.h"

#include <algorithm>
#include <cstring>

namespace truestack {
namespace {

constexpr int64_t kStartingNs = 100 * kMillisecond;
constexpr int64_t kRecentBirthNs = 200 * kMillisecond;

uint64_t unsigned_time(int64_t time_ns) { return static_cast<uint64_t>(time_ns); }

RunState run_state_of(const ts_event& event) {
  constexpr uint32_t kInterruptible = 1;
  constexpr uint32_t kUninterruptible = 2;
  constexpr uint32_t kStoppedOrTraced = 4 | 8;
  constexpr uint32_t kNoLoad = 0x400;
  if ((event.cause & TS_LEAVING) == 0) return RunState::Running;
  if (event.task_state == 0) return RunState::Runnable;
  if ((event.task_state & kStoppedOrTraced) != 0) return RunState::Stopped;
  return (event.task_state & (kInterruptible | kUninterruptible | kNoLoad)) == kUninterruptible
             ? RunState::OnDisk
             : RunState::Sleeping;
}

Reading reading_of(const ts_event& event, Decoder& decoder) {
  Reading reading = decoder.decode({event.states, event.state_count}, event.frames);
  reading.state = run_state_of(event);
  if (!is_busy(reading.state) && event.call >= 0)
    reading.call = BlockedCall{event.call, std::to_array(event.call_arguments)};
  return reading;
}

}  // namespace

WatchedProcess::WatchedProcess(Target& target, KernelSampler& kernel, pid_t pid)
    : TargetProcess(target, pid, now_ns()),
      kernel_(kernel),
      account_(pid, static_cast<int64_t>(kernel.control().period_ns)) {
  thread(pid);
}

std::unique_ptr<TargetThread> WatchedProcess::make_thread(pid_t tid) {
  last_birth_ns_ = now_ns();
  return std::make_unique<Thread>(pid(), tid, kernel_.control());
}

bool WatchedProcess::may_run(uint64_t identity) {
  const uint64_t known = identity_ != 0 ? identity_ : program().identity();
  return identity == 0 || known == 0 || identity == known;
}

bool WatchedProcess::has_replaced_program_unheard() {
  const bool seemed_replaced = seems_replaced_;
  // The exec may have come before we first saw the program. Then only its silent running tells.
  const CpuAccount::Silence silence = account_.check_silence();
  seems_replaced_ = silence == CpuAccount::Silence::Running ||
                    (silence == CpuAccount::Silence::Idle && has_called_exec());
  return seemed_replaced && seems_replaced_;
}

bool WatchedProcess::search(int64_t now) {
  if (!is_searching_) return false;
  is_searching_ = python() == nullptr;
  // After an exec, an event with the new identity is on its way.
  if (!is_searching_ || has_called_exec()) return false;
  is_searching_ = !search_for_python(now);
  return python() != nullptr;
}

bool WatchedProcess::may_be_starting_python(int64_t now) const {
  return is_searching_ && now - start_ns() < kStartingNs;
}

void WatchedProcess::add_late_event(const ts_event& event, int64_t end_ns) {
  const uint64_t end = unsigned_time(end_ns);
  const ts_absence& absence = event.absence;
  Thread& late = own(thread(static_cast<pid_t>(event.tid)));
  late.is_settled = true;
  if (absence.arrived_ns == 0) return;
  late.history.end_absence({std::min(absence.left_ns, end), std::min(absence.woken_ns, end),
                            std::min(absence.arrived_ns, end)});
}

void WatchedProcess::add_event(const ts_event& event, Decoder& decoder,
                               const std::optional<Capture>& capture) {
  const auto time_ns = static_cast<int64_t>(event.time_ns);
  Thread& heard = own(thread(static_cast<pid_t>(event.tid)));
  heard.sequence = event.sequence;
  heard.last_event_ns = time_ns;
  heard.is_settled = false;
  is_searching_ = true;
  account_.note_event(event);
  sink().note_running();
  if (event.absence.arrived_ns != 0) {
    heard.history.end_absence(event.absence);
  } else {
    heard.history.cut_absence(event.time_ns);
  }
  heard.history.lose(event.lost_ticks, event.time_ns);
  if (!event.is_walked || python() == nullptr) return;

  Reading reading = reading_of(event, decoder);
  if (capture) reading.capture = *capture;
  reading.system_name = {event.name, strnlen(event.name, sizeof event.name)};
  const bool is_leaving = (event.cause & TS_LEAVING) != 0;
  // A page that the kernel could not read may be readable from here.
  heard.is_settled = is_leaving && std::ranges::none_of(reading.stacks, &ThreadStack::is_unsure);
  if (!heard.sink->take(reading, time_ns)) {
    if (is_leaving) heard.history.begin_empty_absence();
    return;
  }
  if ((event.cause & TS_TICK) != 0) heard.history.add_tick(event.time_ns);
  if (is_leaving) heard.history.begin_absence(event.time_ns);
}

void WatchedProcess::follow_threads(int64_t now, bool may_wait) {
  // A listing doesn't show that the main thread has exited.
  Thread& main = own(thread(pid()));
  if (!main.is_gone() && main.last_event_ns <= listed_ns()) main.activity.poll();
  if (!list_threads(now, may_wait)) return;
  doubt_states();
  for (auto next = threads().begin(); next != threads().end();) {
    Thread& each = own(*next++->second);
    if (!each.is_unlisted) continue;
    // When it woke for the last time is not known, so its wait ends when it was last seen.
    each.history.cut_absence(unsigned_time(*each.last_seen_ns));
    forget_thread(each.tid());
  }
}

bool WatchedProcess::is_over() const {
  return threads().size() == 1 && threads().begin()->second->is_unlisted;
}

void WatchedProcess::refresh_states() {
  if (!python()->threads().is_settled() || may_have_new_states()) bind_states();
}

void WatchedProcess::read_sleeper(Thread& sleeper, int64_t now) {
  const ts_control& control = kernel_.control();
  // Only an absence that holds a tick is sure to have its end reported.
  const auto absent_since = [&]() -> std::optional<uint64_t> {
    const auto known = kernel_.thread(sleeper.tid());
    if (known && (known->left_ns == 0 || known->sequence != sleeper.sequence)) return std::nullopt;
    const uint64_t left = known ? known->left_ns : control.start_ns;
    if (ts_tick_from(&control, left) == ts_tick_from(&control, unsigned_time(now)))
      return std::nullopt;
    return left;
  };
  const auto left = absent_since();
  if (!left) return;
  ThreadActivity& activity = sleeper.activity;
  activity.poll();
  const bool is_readable = activity.state() != RunState::Running && activity.has_counters();
  const ThreadReader::Result result =
      is_readable ? reader().read(sleeper, {}) : ThreadReader::Result();
  activity.close();  // each thread's perf events take descriptors already
  if (result.has_stale_state) doubt_states();
  if (!result.stands || !result.reading || result.has_stale_state || absent_since() != left) return;
  sleeper.is_settled = true;
  if (sleeper.sink->take(*result.reading, now))
    sleeper.history.begin_absence(*left);
  else
    sleeper.history.begin_empty_absence();
}

void WatchedProcess::keep_up(int64_t now, int64_t deadline) {
  follow_threads(now, deadline != INT64_MAX);
  if (is_over() || python() == nullptr || kernel_.control().start_ns == 0) return;
  const auto quiet_ns = static_cast<int64_t>(kernel_.control().period_ns);
  // Tasks are found through thread states, and without a GIL so is the thread that collects.
  bool is_refreshed = tasks() != nullptr || python()->runtime().version.free_threaded;
  if (is_refreshed) refresh_states();
  for (const auto& [tid, entry] : threads()) {
    Thread& each = own(*entry);
    if (each.is_settled || each.last_seen_ns || now - each.last_event_ns < quiet_ns) continue;
    if (!std::exchange(is_refreshed, true)) refresh_states();
    read_sleeper(each, now);
    if (now_ns() > deadline) break;
  }
  sink().read_memory(now, now - static_cast<int64_t>(kernel_.control().start_ns));
}

void WatchedProcess::read_tasks_ahead() {
  if (tasks() == nullptr) return;
  refresh_states();
  tasks()->read_ahead();
}

uint64_t WatchedProcess::account_for_short_threads(int64_t now) {
  if (python() == nullptr) return 0;
  const auto sampled = std::ranges::find_if(threads(), [](const auto& entry) {
    return !entry.second->is_unlisted && entry.second->sink->has_reading();
  });
  const auto [ticks, lost] = account_.settle(threads().size(), sampled != threads().end());
  if (lost == 0) return 0;
  own(*sampled->second).history.lose(static_cast<uint64_t>(lost), unsigned_time(now));
  if (now - last_birth_ns_ > kRecentBirthNs || last_birth_ns_ - start_ns() < kStartingNs) return 0;
  if (lost > ticks / 5 && !std::exchange(is_hastened_, true)) {
    for (const auto& [tid, each] : threads()) kernel_.hasten(tid);
  }
  return static_cast<uint64_t>(lost);
}

void WatchedProcess::flush(int64_t until, bool is_last) {
  if (is_last && tasks() != nullptr) tasks()->finish();
  // A thread that has woken says so only at its next interrupt.
  const auto unheard_ns = static_cast<int64_t>(2 * kernel_.control().timer_ns);
  const int64_t sure_ns = is_last ? listed_ns() : listed_ns() - unheard_ns;
  for (const auto& [tid, each] : threads()) {
    const int64_t end = std::min({sure_ns, until, each->last_seen_ns.value_or(until)});
    own(*each).history.count_absence(unsigned_time(std::max<int64_t>(end, 0)));
  }
  sink().flush(is_last);
}

}  // namespace truestack
