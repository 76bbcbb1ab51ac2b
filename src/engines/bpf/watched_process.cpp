#include "engines/bpf/watched_process.h"

#include <algorithm>

#include "os/memory/residence.h"

namespace truestack {
namespace {

constexpr int64_t kStartingNs = 100 * kMillisecond;
constexpr int64_t kRecentBirthNs = 250 * kMillisecond;
constexpr int64_t kListEveryNs = 50 * kMillisecond;
// CPython takes longer than this to reach its first frame.
constexpr uint64_t kFramelessStartNs = 3 * kMillisecond;

uint64_t unsigned_time(int64_t time_ns) { return static_cast<uint64_t>(time_ns); }

// If so, a thread that has no frame to show has none.
bool was_seen(const ts_report& report) { return report.sight >= TS_NO_MEMORY; }

// Makes the reading that of an absence, if there is anything to show.
void take_absent(ThreadSink& sink, ThreadHistory& history, const ts_report& report,
                 const std::optional<Reading>& reading, uint64_t left_ns) {
  if (reading && sink.take(*reading, static_cast<int64_t>(report.time_ns)))
    history.begin_absence(left_ns);
  else if (was_seen(report))
    history.begin_empty_absence();
}

}  // namespace

WatchedProcess::WatchedProcess(Target& target, KernelSampler& kernel, const ts_process& facts)
    : TargetProcess(target, static_cast<pid_t>(facts.pid), now_ns()),
      kernel_(kernel),
      facts_(facts) {
  thread(pid());
}

WatchedProcess::~WatchedProcess() {
  if (facts_.began_ns == 0) kernel_.end_adoption(pid());
}

std::unique_ptr<TargetThread> WatchedProcess::make_thread(pid_t tid) {
  last_birth_ns_ = now_ns();
  return std::make_unique<Thread>(pid(), tid, kernel_.control());
}

// The news of its exec is on its way then.
bool WatchedProcess::runs_another_program() const {
  constexpr int kStackStartField = 28;
  if (facts_.stack_start == 0) return false;
  const uint64_t stack_start = stat_field(read_proc(live_tid(), "stat"), kStackStartField);
  return stack_start != 0 && stack_start != facts_.stack_start;
}

bool WatchedProcess::search(int64_t now) {
  if (!is_searching_) return false;
  is_searching_ = python() == nullptr && facts_.identity != 0 && !runs_another_program();
  if (!is_searching_) return false;
  is_searching_ = !search_for_python(now);
  return python() != nullptr && !runs_another_program();
}

bool WatchedProcess::may_be_starting_python(int64_t now) const {
  return is_searching_ && now - start_ns() < kStartingNs;
}

bool WatchedProcess::has_new_threads(int64_t now) const {
  return now - last_birth_ns_ < kRecentBirthNs;
}

void WatchedProcess::add_absence(Thread& heard, const ts_report& report,
                                 const std::optional<Reading>& reading, uint64_t end_ns) {
  const ts_absence& absence = report.absence;
  if (absence.arrived_ns == 0) {
    heard.history.cut_absence(std::min(report.time_ns, end_ns));
    return;
  }
  if ((report.cause & TS_ARRIVAL) != 0)
    take_absent(*heard.sink, heard.history, report, reading, absence.left_ns);
  heard.history.end_absence({std::min(absence.left_ns, end_ns), std::min(absence.woken_ns, end_ns),
                             std::min(absence.arrived_ns, end_ns), absence.stride});
}

void WatchedProcess::add_tick(Thread& heard, const ts_report& report,
                              std::optional<Reading> reading) {
  if (reading) {
    reading->state = RunState::Running;
    reading->call.reset();
    if (heard.sink->take(*reading, static_cast<int64_t>(report.time_ns))) {
      heard.history.add_tick(report.time_ns);
      return;
    }
  }
  if (report.sight == TS_UNKNOWN_PROGRAM) unwalked_cpu_ns_ += kernel_.control().period_ns;
  const bool is_before_python = report.sight == TS_UNKNOWN_PROGRAM &&
                                (python() == nullptr || unwalked_cpu_ns_ <= kFramelessStartNs);
  if (was_seen(report) || is_before_python)
    heard.history.add_frameless_tick(report.time_ns);
  else
    heard.history.lose(1, report.time_ns);
}

void WatchedProcess::add_report(const ts_report& report, const std::optional<Reading>& reading,
                                int64_t end_ns) {
  Thread& heard = own(thread(static_cast<pid_t>(report.tid)));
  facts_.stack_start = report.process.stack_start;
  heard.sequence = report.sequence;
  heard.last_event_ns = static_cast<int64_t>(report.time_ns);
  is_searching_ = python() == nullptr;
  add_absence(heard, report, reading, unsigned_time(end_ns));
  heard.is_settled = heard.last_event_ns >= end_ns;
  if (heard.is_settled) return;

  sink().note_running();
  heard.history.lose(report.lost_ticks, report.time_ns);
  if ((report.cause & TS_TICK) != 0) add_tick(heard, report, reading);
  if (report.cause == TS_GROWTH) {
    sink().add_growth(heard.tid(), reading.value_or(Reading()),
                      report.touched_pages * system_page_bytes(), heard.last_event_ns);
  }
  if (report.cause == TS_LEAVING) {
    take_absent(*heard.sink, heard.history, report, reading, report.time_ns);
    // A page that the kernel could not read may be readable from here.
    heard.is_settled =
        reading ? std::ranges::none_of(reading->stacks, &ThreadStack::is_unsure) : was_seen(report);
  }
  if (report.cause == TS_EXIT) note_exit(heard);
}

void WatchedProcess::note_exit(Thread& gone) {
  gone.is_settled = true;
  if (!forget_thread(gone.tid())) has_main_exited_ = true;
  doubt_listing();
}

// Also for the threads whose exit did not fit in the ring.
void WatchedProcess::follow_threads(int64_t now, bool may_wait) {
  if (may_wait && now < listing_due_ns_ && !has_main_exited_) return;
  listing_due_ns_ = now + kListEveryNs;
  // A listing doesn't show that the main thread has exited.
  Thread& main = own(thread(pid()));
  if (!main.is_gone() && (has_main_exited_ || main.last_event_ns <= listed_ns()))
    main.activity.poll();
  if (!list_threads(now, may_wait)) return;
  doubt_states();
  for (auto next = threads().begin(); next != threads().end();) {
    Thread& each = own(*next++->second);
    if (!each.is_unlisted) continue;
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

// Nothing unless all its events have come, and the end of this absence is sure to be told.
std::optional<uint64_t> WatchedProcess::absent_since(const Thread& sleeper, int64_t now,
                                                     bool is_last) const {
  const ts_control& control = kernel_.control();
  const auto known = kernel_.thread(sleeper.tid());
  if (known && (known->left_ns == 0 || known->sequence != sleeper.sequence)) return std::nullopt;
  const uint64_t left = known ? known->left_ns : unsigned_time(start_ns());
  const uint64_t until = unsigned_time(now);
  if (until <= left || ts_weight_between(&control, 1, left, until) == 0) return std::nullopt;
  if (known && known->stride > 1 && !is_last &&
      until - left < ts_sure_length_ns(&control, known->stride))
    return std::nullopt;
  return left;
}

void WatchedProcess::read_sleeper(Thread& sleeper, uint64_t left_ns, int64_t now) {
  sleeper.activity.poll();
  const ThreadReader::Result& result = reader().read(sleeper, {.only_at_rest = true});
  sleeper.activity.close();
  if (result.has_stale_state) doubt_states();
  if (!result.stands || !result.reading || result.has_stale_state ||
      absent_since(sleeper, now, true) != left_ns)
    return;
  sleeper.is_settled = true;
  if (sleeper.sink->take(*result.reading, now))
    sleeper.history.begin_absence(left_ns);
  else
    sleeper.history.begin_empty_absence();
}

void WatchedProcess::keep_up(int64_t now, std::optional<int64_t> deadline) {
  follow_threads(now, deadline.has_value());
  const ts_control& control = kernel_.control();
  if (is_over() || python() == nullptr || control.start_ns == 0) return;
  // Tasks are found through thread states, and without a GIL so is the thread that collects.
  bool is_refreshed = tasks() != nullptr || python()->runtime().version.free_threaded;
  if (is_refreshed) refresh_states();
  // The kernel walks a thread that wakes, if it can. Then only the next flush needs it from here.
  const int64_t quiet_ns = !deadline ? 0 : (control.sees_arrivals ? 40 : 1) * kMillisecond;
  for (const auto& [tid, entry] : threads()) {
    Thread& each = own(*entry);
    if (each.is_settled || each.last_seen_ns || now - each.last_event_ns < quiet_ns) continue;
    const auto left = absent_since(each, now, !deadline);
    if (!left) continue;
    if (!std::exchange(is_refreshed, true)) refresh_states();
    read_sleeper(each, *left, now);
    if (deadline && now_ns() > *deadline) break;
  }
  sink().read_memory(now, now - static_cast<int64_t>(control.start_ns));
}

void WatchedProcess::read_tasks_ahead() {
  if (tasks() == nullptr) return;
  refresh_states();
  tasks()->read_ahead();
}

void WatchedProcess::flush(int64_t until, bool is_last) {
  if (is_last && tasks() != nullptr) tasks()->finish();
  for (const auto& [tid, each] : threads()) {
    const int64_t end = std::min(until, each->last_seen_ns.value_or(until));
    own(*each).history.count_absence(unsigned_time(std::max<int64_t>(end, 0)));
  }
  sink().flush(is_last);
}

}  // namespace truestack
