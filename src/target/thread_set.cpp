#include "target/thread_set.h"

#include <fmt/core.h>

#include <algorithm>

namespace truestack {
namespace {

// So few threads are cheaper to ask than to reason about.
constexpr size_t kAlwaysWatched = 8;
constexpr size_t kMostWatched = 256;
constexpr int64_t kPeriodPerWatchedNs = 6 * kMicrosecond;  // a poll takes about a quarter of this
constexpr int64_t kIdleAfterNs = 2 * kSecond;
constexpr int64_t kTidyEveryNs = 10 * kMillisecond;

bool is_gone(const SampledThread& thread) { return thread.activity.state() == RunState::Gone; }

}  // namespace

ThreadSet::ThreadSet(Session& session, pid_t pid)
    : session_(session), pid_(pid), task_folder_(open_proc(pid, "task")), cpu_clock_(pid) {}

bool ThreadSet::poll(SampledThread& thread, int64_t now) {
  const bool has_run = thread.activity.poll();
  if (has_run) note_activity(thread, now);
  return has_run;
}

void ThreadSet::note_activity(SampledThread& thread, int64_t now) {
  const int64_t used = thread.activity.cpu_time_ns() - thread.counted_cpu_ns;
  thread.counted_cpu_ns += used;
  explained_cpu_ns_ += used;
  if (!thread.is_watched && thread.timeline.has_standing()) thread.unseen_cpu_ns += used;
  thread.last_active_ns = now;
  thread.needs_sample = thread.needs_child_search = true;
  has_exits_ = has_exits_ || is_gone(thread);
  watch(thread);
}

void ThreadSet::watch(SampledThread& thread) {
  if (!std::exchange(thread.is_watched, true)) watched_.push_back(&thread);
}

void ThreadSet::wake(SampledThread& thread, int64_t now) {
  if (!thread.is_watched) poll(thread, now);
  watch(thread);
}

bool ThreadSet::look(int64_t now) {
  // The clock comes first, so that it can only be behind what the polls find.
  const int64_t cpu_ns = has_unwatched() ? cpu_clock_.read_ns().value_or(INT64_MAX) : 0;
  bool has_run = false;
  for (SampledThread* thread : watched_) has_run = poll(*thread, now) || has_run;
  return (cpu_ns > explained_cpu_ns_ && search_unwatched(cpu_ns, now)) || has_run;
}

bool ThreadSet::search_unwatched(int64_t cpu_ns, int64_t now) {
  for (auto& [tid, thread] : threads_) {
    if (!thread.is_watched && poll(thread, now) && explained_cpu_ns_ >= cpu_ns) return true;
  }
  // The rest was used by threads that have exited, or that are not found yet.
  if (cpu_ns != INT64_MAX) explained_cpu_ns_ = std::max(explained_cpu_ns_, cpu_ns);
  return true;
}

bool ThreadSet::discover(int64_t now) {
  if (!has_exits_ && !threads_.empty() && count_threads(task_folder_) == threads_.size())
    return false;
  const bool is_first = threads_.empty();
  bool found = false;
  for (const pid_t tid : list_ids(fmt::format("/proc/{}/task", pid_))) {
    const auto [entry, is_new] = threads_.try_emplace(tid, session_, pid_, tid);
    if (!is_new) continue;
    found = true;
    SampledThread& thread = entry->second;
    // Its time so far may already have been put down to threads that were not found yet.
    const int64_t explained = explained_cpu_ns_;
    poll(thread, now);
    explained_cpu_ns_ = explained;
    if (is_first && thread.activity.state() == RunState::Sleeping)
      thread.last_active_ns = now - kIdleAfterNs;
  }
  return found;
}

void ThreadSet::tidy(int64_t now) {
  const auto is_settled = [](const SampledThread& thread) {
    return !thread.needs_sample && !thread.needs_child_search;
  };
  if (std::exchange(has_exits_, false)) {
    // The main thread stays in /proc until the whole process has been reaped.
    std::erase_if(watched_, [&](SampledThread* thread) {
      const pid_t tid = thread->activity.tid();
      if (!is_gone(*thread) || tid == pid_) return false;
      has_exits_ = has_exits_ || thread->needs_sample;
      return !thread->needs_sample && threads_.erase(tid) == 1;
    });
  }
  if (now < next_tidy_ns_ || threads_.size() <= kAlwaysWatched || !cpu_clock_.exists()) return;
  next_tidy_ns_ = now + kTidyEveryNs;

  const size_t most =
      std::clamp(static_cast<size_t>(session_.options.period_ns / kPeriodPerWatchedNs),
                 kAlwaysWatched, kMostWatched);
  std::ranges::stable_sort(watched_, std::greater{}, &SampledThread::last_active_ns);
  size_t rank = 0;
  std::erase_if(watched_, [&](SampledThread* thread) {
    const bool is_idle = ++rank > most || now - thread->last_active_ns >= kIdleAfterNs;
    if (!is_idle || !is_settled(*thread) || !thread->activity.has_counters()) return false;
    thread->is_watched = false;
    thread->activity.rest();
    return true;
  });
}

pid_t ThreadSet::live_tid() const {
  if (const auto main = threads_.find(pid_); main != threads_.end() && !is_gone(main->second))
    return pid_;
  const auto live =
      std::ranges::find_if(threads_, [](const auto& entry) { return !is_gone(entry.second); });
  return live == threads_.end() ? 0 : live->first;
}

bool ThreadSet::is_reaped() const { return live_tid() == 0 && count_threads(task_folder_) == 0; }

}  // namespace truestack
