#include "engines/ticks/thread_poller.h"

#include <algorithm>

namespace truestack {
namespace {

// So few threads are cheaper to ask than to reason about.
constexpr size_t kAlwaysWatched = 8;
constexpr size_t kMostWatched = 256;
constexpr int64_t kPeriodPerWatchedNs = 6 * kMicrosecond;  // a poll takes about a quarter of this
constexpr int64_t kIdleAfterNs = 100 * kMillisecond;
constexpr int64_t kTidyEveryNs = 10 * kMillisecond;

bool is_dead(const PolledThread& thread) { return thread.activity.state() == RunState::Gone; }

}  // namespace

bool ThreadPoller::poll(PolledThread& thread, int64_t now) {
  const bool has_run = thread.activity.poll();
  if (has_run) note_activity(thread, now);
  return has_run;
}

void ThreadPoller::note_activity(PolledThread& thread, int64_t now) {
  const int64_t used = thread.activity.cpu_time_ns() - thread.counted_cpu_ns;
  thread.counted_cpu_ns += used;
  explained_cpu_ns_ += used;
  if (!thread.is_watched && thread.standing) thread.unseen_cpu_ns += used;
  thread.last_active_ns = now;
  thread.needs_sample = thread.needs_child_search = true;
  if (is_dead(thread)) {
    has_exits_ = true;
    process_.doubt_listing();
  }
  watch(thread);
}

void ThreadPoller::watch(PolledThread& thread) {
  if (!std::exchange(thread.is_watched, true)) watched_.push_back(&thread);
}

void ThreadPoller::wake(PolledThread& thread, int64_t now) {
  if (!thread.is_watched) poll(thread, now);
  watch(thread);
}

bool ThreadPoller::look(int64_t now) {
  // The clock comes first, so that it can only be behind what the polls find.
  const int64_t cpu_ns = has_unwatched() ? cpu_clock_.read_ns().value_or(INT64_MAX) : 0;
  bool has_run = false;
  for (PolledThread* thread : watched_) has_run = poll(*thread, now) || has_run;
  return (cpu_ns > explained_cpu_ns_ && search_unwatched(cpu_ns, now)) || has_run;
}

bool ThreadPoller::search_unwatched(int64_t cpu_ns, int64_t now) {
  for (const auto& [tid, each] : process_.threads()) {
    PolledThread& thread = PolledThread::of(*each);
    if (!thread.is_watched && poll(thread, now) && explained_cpu_ns_ >= cpu_ns) return true;
  }
  // The rest was used by threads that have exited, or that are not found yet.
  if (cpu_ns != INT64_MAX) explained_cpu_ns_ = std::max(explained_cpu_ns_, cpu_ns);
  return true;
}

void ThreadPoller::discover(int64_t now) {
  const bool is_first = process_.threads().empty();
  if (!process_.list_threads(now)) return;
  for (const auto& [tid, each] : process_.threads()) {
    if (each->activity.was_polled()) continue;
    PolledThread& thread = PolledThread::of(*each);
    // Its time so far may already have been put down to threads that were not found yet.
    const int64_t explained = explained_cpu_ns_;
    poll(thread, now);
    explained_cpu_ns_ = explained;
    if (is_first && thread.activity.state() == RunState::Sleeping)
      thread.last_active_ns = now - kIdleAfterNs;
  }
}

void ThreadPoller::tidy(int64_t now) {
  const auto is_settled = [](const PolledThread& thread) {
    return !thread.needs_sample && !thread.needs_child_search;
  };
  if (std::exchange(has_exits_, false)) {
    std::erase_if(watched_, [&](PolledThread* thread) {
      if (!is_dead(*thread)) return false;
      has_exits_ = has_exits_ || thread->needs_sample;
      return !thread->needs_sample && process_.forget_thread(thread->tid());
    });
  }
  if (now < next_tidy_ns_ || process_.threads().size() <= kAlwaysWatched || !cpu_clock_.exists())
    return;
  next_tidy_ns_ = now + kTidyEveryNs;

  const size_t most = std::clamp(static_cast<size_t>(period_ns_ / kPeriodPerWatchedNs),
                                 kAlwaysWatched, kMostWatched);
  std::ranges::stable_sort(watched_, std::greater{}, &PolledThread::last_active_ns);
  size_t rank = 0;
  std::erase_if(watched_, [&](PolledThread* thread) {
    const bool is_idle = ++rank > most || now - thread->last_active_ns >= kIdleAfterNs;
    if (!is_idle || !is_settled(*thread) || !thread->activity.has_counters()) return false;
    thread->is_watched = false;
    thread->activity.rest();
    return true;
  });
}

}  // namespace truestack
