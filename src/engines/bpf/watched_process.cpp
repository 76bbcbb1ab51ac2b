#include "engines/bpf/watched_process.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr int64_t kListingPauseFactor = 30;  // times as long as a listing took
constexpr int64_t kStartingNs = 100 * kMillisecond;
constexpr int64_t kRecentBirthNs = 200 * kMillisecond;

uint64_t unsigned_time(int64_t time_ns) { return static_cast<uint64_t>(time_ns); }

}  // namespace

WatchedProcess::WatchedProcess(Session& session, KernelSampler& kernel, pid_t pid, bool thorough)
    : session_(session),
      kernel_(kernel),
      pid_(pid),
      is_thorough_(thorough),
      program_(session, pid, now_ns()),
      task_folder_(open_proc(pid, "task")),
      main_thread_(pid, pid),
      account_(pid, session.options.period_ns),
      start_ns_(now_ns()) {}

WatchedProcess::Thread& WatchedProcess::thread_of(pid_t tid) {
  const auto [entry, is_new] = threads_.try_emplace(tid, session_, kernel_.control());
  has_new_threads_ = has_new_threads_ || is_new;
  if (is_new) last_birth_ns_ = now_ns();
  return entry->second;
}

pid_t WatchedProcess::live_tid() const {
  if (!has_main_exited_) return pid_;
  const auto live =
      std::ranges::find_if(threads_, [&](const auto& entry) { return !entry.second.last_seen_ns; });
  return live == threads_.end() ? pid_ : live->first;
}

bool WatchedProcess::may_run(uint64_t identity) const {
  const uint64_t known = identity_ != 0 ? identity_ : program_.identity();
  return identity == 0 || known == 0 || identity == known;
}

bool WatchedProcess::has_replaced_program_unheard() {
  const bool seemed_replaced = seems_replaced_;
  // The exec may have come before we first saw the program. Then only its silent running tells.
  const CpuAccount::Silence silence = account_.check_silence();
  seems_replaced_ = silence == CpuAccount::Silence::Running ||
                    (silence == CpuAccount::Silence::Idle && program_.is_replaced(live_tid()));
  return seemed_replaced && seems_replaced_;
}

bool WatchedProcess::search(int64_t now) {
  if (!is_searching_) return false;
  is_searching_ = program_.python() == nullptr;
  // After an exec, an event with the new identity is on its way.
  if (!is_searching_ || program_.is_replaced(live_tid())) return false;
  is_searching_ = !program_.search(live_tid(), now, is_thorough_);
  return program_.python() != nullptr;
}

bool WatchedProcess::may_be_starting_python(int64_t now) const {
  return is_searching_ && now - start_ns_ < kStartingNs;
}

void WatchedProcess::add_late_event(const ts_event& event, int64_t end_ns) {
  const uint64_t end = unsigned_time(end_ns);
  const ts_absence& absence = event.absence;
  Thread& thread = thread_of(static_cast<pid_t>(event.tid));
  thread.is_settled = true;
  if (absence.arrived_ns == 0) return;
  thread.history.end_absence({std::min(absence.left_ns, end), std::min(absence.woken_ns, end),
                              std::min(absence.arrived_ns, end)});
}

void WatchedProcess::add_event(const ts_event& event, Decoder& decoder,
                               const std::optional<Capture>& capture) {
  const auto tid = static_cast<pid_t>(event.tid);
  const auto time_ns = static_cast<int64_t>(event.time_ns);
  Thread& thread = thread_of(tid);
  thread.sequence = event.sequence;
  thread.last_event_ns = time_ns;
  thread.is_settled = false;
  is_searching_ = true;
  account_.note_event(event);
  program_.note_running();
  if (event.absence.arrived_ns != 0) {
    thread.history.end_absence(event.absence);
  } else {
    thread.history.cut_absence(event.time_ns);
  }
  thread.history.lose(event.lost_ticks, event.time_ns);
  if (!event.is_walked || program_.python() == nullptr) return;

  Reading reading = decoder.decode(event);
  reading.native = program_.native();
  if (capture) reading.capture = *capture;
  reading.loops = &program_.loops();
  const auto observation = describe(session_, *program_.python(), reading);
  // A page that the kernel could not read may be readable from here.
  const bool is_leaving = (event.cause & TS_LEAVING) != 0;
  thread.is_settled = is_leaving && !(observation && observation->is_unsure);
  if (!observation) {
    if (is_leaving) thread.history.begin_empty_absence();
    return;
  }
  if (!reading.bindings.empty())
    thread.bindings.assign(reading.bindings.begin(), reading.bindings.end());
  for (Binding& binding : thread.bindings) binding.state.tid = thread.namespace_tid;
  thread.system_name.assign(event.name, strnlen(event.name, sizeof event.name));
  use_row(tid, thread, time_ns);
  if ((event.cause & TS_TICK) != 0) thread.history.add_tick(*observation, event.time_ns);
  if (is_leaving) thread.history.begin_absence(*observation, event.time_ns);
}

void WatchedProcess::use_row(pid_t tid, Thread& thread, int64_t now) {
  thread.history.set_thread(thread.row.use(session_, program_, thread.subject(tid), now));
}

// When a thread woke for the last time is not known, so its wait ends when it was last seen.
void WatchedProcess::compare_with_listing(const std::vector<pid_t>& tids) {
  for (const pid_t tid : tids) thread_of(tid).last_seen_ns.reset();
  has_new_threads_ = false;
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    Thread& thread = entry->second;
    if (thread.last_seen_ns) {
      thread.history.cut_absence(unsigned_time(*thread.last_seen_ns));
      entry = threads_.erase(entry);
      continue;
    }
    if (!std::ranges::binary_search(tids, entry->first)) {
      thread.last_seen_ns = listed_ns_;
      has_new_threads_ = true;
    }
    ++entry;
  }
}

void WatchedProcess::list_threads(int64_t now, bool may_wait) {
  if (!has_main_exited_) {
    const auto main = threads_.find(pid_);
    if (main == threads_.end() || main->second.last_event_ns < listed_ns_) main_thread_.poll();
    has_main_exited_ = main_thread_.state() == RunState::Gone;
  }
  // The main thread stays in /proc until the whole process has been reaped.
  const size_t count = count_threads(task_folder_);
  const size_t known = threads_.size() + (threads_.contains(pid_) ? 0 : 1);
  if (has_new_threads_ || count != known || (has_main_exited_ && threads_.contains(pid_))) {
    if (now < next_listing_ns_ && may_wait) return;
    const int64_t cpu_before = own_cpu_ns();
    std::vector<pid_t> tids =
        count == 0 ? std::vector<pid_t>{} : list_ids(fmt::format("/proc/{}/task", pid_));
    if (has_main_exited_) std::erase(tids, pid_);
    compare_with_listing(tids);
    program_.read_through(live_tid());
    has_new_states_ = true;
    has_exited_ = threads_.empty();
    next_listing_ns_ = now + (own_cpu_ns() - cpu_before) * kListingPauseFactor;
  }
  listed_ns_ = now;
}

void WatchedProcess::refresh_states() {
  ThreadList& states = program_.python()->threads();
  if (!std::exchange(has_new_states_, false) && states.is_settled() && !states.may_have_grown())
    return;
  std::vector<pid_t> namespace_tids;
  for (auto& [tid, thread] : threads_) {
    if (thread.namespace_tid == 0) {
      ThreadActivity activity(pid_, tid);
      activity.poll();
      thread.namespace_tid = activity.namespace_tid();
    }
    namespace_tids.push_back(thread.namespace_tid);
  }
  std::ranges::sort(namespace_tids);
  states.refresh(namespace_tids);
}

void WatchedProcess::read_sleeper(pid_t tid, Thread& thread, int64_t now) {
  const ts_control& control = kernel_.control();
  // Only an absence that holds a tick is sure to have its end reported.
  const auto absent_since = [&]() -> std::optional<uint64_t> {
    const auto known = kernel_.thread(tid);
    if (known && (known->left_ns == 0 || known->sequence != thread.sequence)) return std::nullopt;
    const uint64_t left = known ? known->left_ns : control.start_ns;
    if (ts_tick_from(&control, left) == ts_tick_from(&control, unsigned_time(now)))
      return std::nullopt;
    return left;
  };
  const auto left = absent_since();
  if (!left) return;
  ThreadActivity activity(pid_, tid);
  activity.poll();
  if (activity.state() == RunState::Running || !activity.has_counters()) return;

  std::vector<Binding> bindings;
  for (const PythonThread& state : program_.python()->threads().all()) {
    if (state.tid == activity.namespace_tid()) bindings.push_back({state});
  }
  const Observer::Result result = program_.observer().observe(activity, bindings, {});
  has_new_states_ = has_new_states_ || result.has_stale_state;
  if (!result.stands || result.has_stale_state || absent_since() != left) return;
  thread.is_settled = true;
  if (!result.observation) {
    thread.history.begin_empty_absence();
    return;
  }
  thread.bindings = std::move(bindings);
  thread.system_name = activity.name();
  use_row(tid, thread, now);
  thread.history.begin_absence(*result.observation, *left);
}

void WatchedProcess::keep_up(int64_t now, int64_t deadline) {
  list_threads(now, deadline != INT64_MAX);
  if (has_exited_ || program_.python() == nullptr || kernel_.control().start_ns == 0) return;
  const auto quiet_ns = static_cast<int64_t>(kernel_.control().period_ns);
  // Tasks are found through thread states, and without a GIL so is the thread that collects.
  bool is_refreshed =
      program_.tasks() != nullptr || program_.python()->runtime().version.free_threaded;
  if (is_refreshed) refresh_states();
  for (auto& [tid, thread] : threads_) {
    if (thread.is_settled || thread.last_seen_ns || now - thread.last_event_ns < quiet_ns) continue;
    if (!std::exchange(is_refreshed, true)) refresh_states();
    read_sleeper(tid, thread, now);
    if (now_ns() > deadline) break;
  }
  program_.record_memory(now, now - static_cast<int64_t>(kernel_.control().start_ns));
}

TaskSampler::ThreadFinder WatchedProcess::thread_finder() {
  return [this](pid_t namespace_tid) {
    const auto thread = std::ranges::find(
        threads_, namespace_tid, [](const auto& entry) { return entry.second.namespace_tid; });
    return thread == threads_.end() ? ThreadId::None : thread->second.row.id();
  };
}

void WatchedProcess::read_tasks_ahead() {
  if (program_.tasks() == nullptr) return;
  refresh_states();
  program_.tasks()->read_ahead(thread_finder());
}

void WatchedProcess::advance_tasks(const Tick& tick) {
  if (program_.tasks() != nullptr) program_.tasks()->advance(tick, thread_finder());
}

uint64_t WatchedProcess::account_for_short_threads(int64_t now) {
  if (program_.python() == nullptr) return 0;
  const auto sampled =
      std::ranges::find_if(threads_, [](const auto& entry) { return entry.second.row.exists(); });
  const auto [ticks, lost] = account_.settle(threads_.size(), sampled != threads_.end());
  if (lost == 0) return 0;
  sampled->second.history.lose(static_cast<uint64_t>(lost), unsigned_time(now));
  if (now - last_birth_ns_ > kRecentBirthNs || last_birth_ns_ - start_ns_ < kStartingNs) return 0;
  if (lost > ticks / 5 && !std::exchange(is_hastened_, true)) {
    for (const auto& [tid, thread] : threads_) kernel_.hasten(tid);
  }
  return static_cast<uint64_t>(lost);
}

void WatchedProcess::flush(int64_t until, bool is_last) {
  if (is_last && program_.tasks() != nullptr) program_.tasks()->finish(thread_finder());
  // A thread that has woken says so only at its next interrupt.
  const auto unheard_ns = static_cast<int64_t>(2 * kernel_.control().timer_ns);
  const int64_t sure_ns = is_last ? listed_ns_ : listed_ns_ - unheard_ns;
  ThreadRow::Renaming renaming(session_, program_, is_last);
  for (auto& [tid, thread] : threads_) {
    const int64_t end = std::min({sure_ns, until, thread.last_seen_ns.value_or(until)});
    thread.history.write_absence(unsigned_time(std::max<int64_t>(end, 0)));
    renaming.visit(thread.row, thread.subject(tid));
  }
}

void WatchedProcess::renew(ProfileCopier& keep) {
  program_.renew(keep);
  for (auto& [tid, thread] : threads_) {
    thread.row.renew(keep);
    thread.history.renew(keep);
  }
}

}  // namespace truestack
