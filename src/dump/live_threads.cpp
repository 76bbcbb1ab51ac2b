#include "dump/live_threads.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "dump/waits/call_waits.h"
#include "dump/waits/explain.h"
#include "dump/waits/lock_waits.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr int kAttempts = 8;
constexpr int64_t kNapNs = 50 * kMicrosecond;
constexpr int64_t kPatienceNs = 100 * kMillisecond;

// Ctrl-Z must not find us holding a thread, nor Ctrl-C end us before its call is mended.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

bool is_busy(RunState state) { return state == RunState::Running || state == RunState::Runnable; }

std::optional<BlockedCall> call_of(ThreadActivity& activity) {
  const auto call = is_busy(activity.state()) ? std::nullopt : activity.blocked_call();
  return call ? std::optional(original_call(*call)) : std::nullopt;
}

// Since its last poll. A kernel without schedstat still counts how often a thread falls asleep.
bool has_rested(ThreadActivity& activity) {
  if (activity.has_counters()) return activity.has_stayed_off_cpu();
  const uint64_t sleeps = activity.sleeps();
  activity.poll();
  return !is_busy(activity.state()) && activity.sleeps() == sleeps;
}

bool is_same(const std::optional<BlockedCall>& a, const std::optional<BlockedCall>& b) {
  return a && b && a->number == b->number && a->arguments[0] == b->arguments[0];
}

}  // namespace

LiveThreads::LiveThreads(pid_t pid, PythonProcess& python, StackReader& reader,
                         const DumpOptions& options)
    : pid_(pid),
      python_(python),
      reader_(reader),
      options_(options),
      policy_(pid),
      tracer_(kPatienceNs) {
  std::vector<SeenThread> seen;
  for (const pid_t tid : list_ids(fmt::format("/proc/{}/task", pid))) {
    Watched thread{{pid, tid}, {.tid = tid}};
    look(thread);
    thread.activity.rest();
    if (thread.seen.state == RunState::Gone) continue;
    seen.push_back(thread.seen);
    threads_.push_back(std::move(thread));
  }
  bind_states(python, seen);
  for (size_t i = 0; i < seen.size(); ++i) {
    threads_[i].seen = std::move(seen[i]);
    tell_policy(threads_[i]);
  }
}

void LiveThreads::tell_policy(const Watched& thread) {
  const std::optional<BlockedCall>& call = thread.seen.call;
  if (!call) return;
  policy_.note_call(thread.activity, *call,
                    fails_when_woken(call->number) && reader_.is_in_selectors(thread.seen));
}

void LiveThreads::look(Watched& thread) {
  ThreadActivity& activity = thread.activity;
  SeenThread& seen = thread.seen;
  activity.poll();
  seen.state = activity.state();
  seen.namespace_tid = activity.namespace_tid();
  seen.system_name = activity.name();
  seen.call = call_of(activity);
  thread.is_steady = thread.wakefulness.is_steady(activity);
}

std::vector<SeenThread> LiveThreads::read_all() {
  for (Watched& thread : threads_) read(thread);
  find_gil_waiters();
  std::vector<SeenThread> seen;
  for (const Watched& thread : threads_) {
    if (thread.seen.state != RunState::Gone) seen.push_back(thread.seen);
  }
  return seen;
}

// Unlike a sample, a dump may try again: nothing is counted, so nothing is favoured.
void LiveThreads::read(Watched& thread) {
  SeenThread& seen = thread.seen;
  bool is_read = options_.native && read_with_native(thread);
  for (int attempt = 0; attempt < kAttempts && !is_read; ++attempt) {
    look(thread);
    tell_policy(thread);
    const bool may_be_running =
        seen.state == RunState::Running || (is_busy(seen.state) && !thread.activity.has_counters());
    if (seen.state == RunState::Gone || seen.states.empty()) {
      is_read = true;
    } else if (may_be_running && holds_gil(seen)) {
      is_read = read_stopped(thread, false);
    } else {
      is_read = read_resting(thread, options_.locals && attempt < kAttempts - 2);
    }
    is_read = is_read && (!seen.stack.is_unsure || attempt == kAttempts - 1);
  }
  if (!is_read) {
    seen.stack = reader_.read_running(seen);
    seen.state = RunState::Running;
    seen.was_read_running = true;
    seen.call.reset();
  }
  thread.activity.rest();
}

// A blocked thread's place is in /proc. Any other must be stopped for its registers.
bool LiveThreads::read_with_native(Watched& thread) {
  SeenThread& seen = thread.seen;
  const ThreadActivity& activity = thread.activity;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    look(thread);
    tell_policy(thread);
    if (seen.state == RunState::Gone) return true;
    bool is_read = false;
    if (is_busy(seen.state)) {
      if (!options_.may_stop) break;
      is_read = read_stopped(thread, true);
      // The scheduler counts a running thread's time only every few milliseconds.
      if (!is_read) sleep_until(now_ns() + 2 * kMillisecond);
    } else if (activity.blocked_sp() != Address::Null) {
      seen.stack = reader_.read_still(seen, options_.locals);
      reader_.copy_native(Registers::from_sp_and_pc(activity.blocked_sp(), activity.blocked_pc()));
      is_read = has_rested(thread.activity);
    }
    if (!is_read || seen.stack.is_unsure) continue;
    seen.merge = reader_.merge_native();
    return true;
  }
  return false;
}

bool LiveThreads::read_stopped(Watched& thread, bool with_native) {
  SeenThread& seen = thread.seen;
  const bool has_children = !kernel_lists_children() || !thread.activity.children().empty();
  if (!options_.may_stop || !policy_.may_stop(seen.tid, has_children)) return false;
  // A first reading loads the code objects, which keeps the stop short.
  reader_.read_running(seen);
  // Without the GIL it may be in a system call, which a stop would cut short.
  if (!holds_gil(seen) && !(with_native && thread.is_steady)) return false;

  const HeldSignals held;
  const bool is_stopped =
      tracer_.stop(pid_, seen.tid, seen.state == RunState::Runnable) == Tracer::Outcome::Stopped;
  if (is_stopped) {
    seen.stack = reader_.read_still(seen, options_.locals);
    if (with_native) reader_.copy_native(Registers::from_kernel(tracer_.registers()));
    tracer_.resume();
    thread.wakefulness.note_stop();
  }
  for (const int64_t deadline = now_ns() + kPatienceNs;
       tracer_.has_stragglers() && now_ns() < deadline; tracer_.release_stragglers())
    sleep_until(now_ns() + kNapNs);
  return is_stopped;
}

// A stack can't change off the CPUs, nor without the GIL, which two equal readings show.
bool LiveThreads::read_resting(Watched& thread, bool with_locals) {
  SeenThread& seen = thread.seen;
  seen.stack = reader_.read_still(seen, with_locals);
  if (thread.activity.has_stayed_off_cpu()) return true;
  if (seen.stack.holds_gil || seen.stack != reader_.read_still(seen, with_locals)) return false;
  return !seen.call || is_same(seen.call, call_of(thread.activity));
}

bool LiveThreads::holds_gil(const SeenThread& thread) {
  return std::ranges::any_of(thread.states,
                             [&](const PythonThread& state) { return python_.holds_gil(state); });
}

// A thread that waits for the GIL wakes every 5 ms, and until it sleeps again it only looks busy.
void LiveThreads::find_gil_waiters() {
  constexpr int kRounds = 3;
  if (python_.runtime().version.free_threaded ||
      std::ranges::none_of(threads_, [](const Watched& each) { return each.seen.stack.holds_gil; }))
    return;
  const auto is_unclear = [](const Watched& each) {
    return !each.seen.states.empty() && !each.seen.stack.holds_gil && !each.seen.call &&
           each.seen.state != RunState::Gone;
  };
  for (int round = 0; round < kRounds && std::ranges::any_of(threads_, is_unclear); ++round) {
    sleep_until(now_ns() + kMillisecond);
    for (Watched& thread : threads_) {
      if (!is_unclear(thread)) continue;
      const SeenThread before =
          std::exchange(thread.seen, {.tid = thread.seen.tid, .states = thread.seen.states});
      look(thread);
      if (sleeps_on_gil(python_, thread.seen)) read(thread);
      if (!sleeps_on_gil(python_, thread.seen)) thread.seen = before;
      thread.activity.rest();
    }
  }
}

bool LiveThreads::is_still_waiting(pid_t tid) {
  Watched& thread =
      *std::ranges::find(threads_, tid, [](const Watched& each) { return each.seen.tid; });
  ThreadActivity& activity = thread.activity;
  if (!sleeps_on_gil(python_, thread.seen)) {
    // A thread that is being woken has not run yet, and only a new look at its status shows it.
    ThreadActivity now(pid_, tid);
    now.poll();
    return is_same(thread.seen.call, call_of(now)) && has_rested(activity);
  }
  for (const int64_t deadline = now_ns() + kPatienceNs; now_ns() < deadline;
       sleep_until(now_ns() + kNapNs)) {
    look(thread);
    if (thread.seen.call) break;
  }
  return sleeps_on_gil(python_, thread.seen);
}

}  // namespace truestack
