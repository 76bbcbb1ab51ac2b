#include "dump/live_threads.h"

#include <algorithm>
#include <utility>

#include "dump/waits/call_waits.h"
#include "os/self/signals.h"

namespace truestack {
namespace {

constexpr int kAttempts = 10;
constexpr int64_t kNapNs = 50 * kMicrosecond;

std::optional<BlockedCall> as_first_made(const std::optional<BlockedCall>& call) {
  return call ? std::optional(original_call(*call)) : std::nullopt;
}

// All but its stack and call.
SeenThread outline_of(const TargetThread& thread) {
  SeenThread seen{.tid = thread.tid(),
                  .namespace_tid = thread.namespace_tid,
                  .system_name = thread.activity.name(),
                  .state = thread.activity.state()};
  for (const Binding& binding : thread.bindings) seen.states.push_back(binding.state);
  return seen;
}

// All but its stack.
SeenThread glance_at(TargetThread& thread) {
  thread.activity.poll();
  SeenThread seen = outline_of(thread);
  if (!is_busy(seen.state)) seen.call = as_first_made(thread.activity.blocked_call());
  thread.activity.rest();
  return seen;
}

}  // namespace

std::vector<SeenThread> LiveThreads::read_all() {
  process_.doubt_listing();
  process_.list_threads(now_ns());
  process_.bind_states();
  // Whether one thread may be stopped depends on the calls of all.
  for (const auto& [tid, thread] : process_.threads()) {
    thread->activity.poll();
    if (options_.may_stop) process_.reader().note_call(*thread);
    thread->activity.rest();
  }
  std::vector<SeenThread> seen;
  for (const auto& [tid, thread] : process_.threads()) seen.push_back(read(*thread));
  std::erase_if(seen, [](const SeenThread& each) { return each.state == RunState::Gone; });
  find_gil_waiters(seen);
  return seen;
}

SeenThread LiveThreads::read(TargetThread& thread) {
  SeenThread best;
  Worth best_worth = Worth::Nothing;
  for (int attempt = 0; attempt < kAttempts && best_worth != Worth::Whole; ++attempt) {
    // A first reading loads the code objects, which keeps a stop short.
    const bool may_stop = options_.may_stop && attempt != 0;
    // Variables are slow to read, so a restless thread is at last tried without them.
    const bool with_locals =
        options_.locals && (attempt < kAttempts - 2 || best_worth >= Worth::LacksNative);
    SeenThread seen;
    const Worth worth = try_reading(thread, may_stop, with_locals, seen);
    if (worth >= best_worth) {
      best = std::move(seen);
      best_worth = worth;
      outdated_.erase(thread.tid());
    } else {
      outdated_.insert(thread.tid());
    }
    // A thread must be seen to run steadily, and the scheduler counts its time only now and then.
    if (worth != Worth::Whole && may_stop && options_.native && is_busy(thread.activity.state()))
      sleep_until(now_ns() + 2 * kMillisecond);
  }
  thread.activity.rest();
  return best;
}

LiveThreads::Worth LiveThreads::try_reading(TargetThread& thread, bool may_stop, bool with_locals,
                                            SeenThread& seen) {
  using Method = ThreadReader::Method;
  thread.activity.poll();
  // Ctrl-Z must not find us holding a thread, nor Ctrl-C end us before its call is mended.
  std::optional<HeldSignals> held;
  if (may_stop) {
    thread.find_children();
    held.emplace();
  }
  SeenStack before;
  SeenStack last;
  const ThreadReader::Result& result = process_.reader().read(
      thread, {.pauses = true,
               .may_stop = may_stop,
               .is_displaced = thread.activity.state() == RunState::Runnable,
               .insists = true,
               .while_still = [&](std::span<const ThreadStack> stacks) {
                 before =
                     std::exchange(last, reader_.describe(thread.bindings, stacks, with_locals));
               }});
  for (const int64_t deadline = now_ns() + kPatienceNs;
       tracer_.has_stragglers() && now_ns() < deadline; tracer_.release_stragglers())
    sleep_until(now_ns() + kNapNs);

  seen = outline_of(thread);
  if (!result.reading) return result.is_lost ? Worth::Nothing : Worth::Whole;
  const Reading& reading = *result.reading;
  seen.was_read_running =
      result.method == Method::Peeked || (result.method == Method::Twice && before != last);
  if (seen.was_read_running) {
    seen.stack = reader_.describe(reading.bindings, reading.stacks, false);
    seen.state = RunState::Running;
    return seen.stack.is_unsure ? Worth::Unsure : Worth::Peeked;
  }
  seen.stack = std::move(last);
  seen.call = as_first_made(reading.call);
  if (seen.stack.is_unsure) return Worth::Unsure;
  if (!options_.native) return Worth::Whole;
  if (reading.capture.registers.pc == Address::Null) return Worth::LacksNative;
  seen.merge = process_.program().native()->merge(reading.capture, reading.stacks);
  return Worth::Whole;
}

// A thread that waits for the GIL wakes every 5 ms, and until it sleeps again it only looks busy.
void LiveThreads::find_gil_waiters(std::vector<SeenThread>& threads) {
  constexpr int kRounds = 3;
  PythonProcess& python = *process_.python();
  if (python.runtime().version.free_threaded ||
      std::ranges::none_of(threads, [](const SeenThread& each) { return each.stack.holds_gil; }))
    return;
  const auto is_unclear = [](const SeenThread& each) {
    return !each.states.empty() && !each.stack.holds_gil && !each.call;
  };
  for (int round = 0; round < kRounds && std::ranges::any_of(threads, is_unclear); ++round) {
    sleep_until(now_ns() + kMillisecond);
    for (SeenThread& seen : threads) {
      TargetThread& thread = process_.thread(seen.tid);
      if (!is_unclear(seen) || !sleeps_on_gil(python, glance_at(thread))) continue;
      if (SeenThread again = read(thread); sleeps_on_gil(python, again)) seen = std::move(again);
    }
  }
}

bool LiveThreads::is_still_waiting(const SeenThread& seen) {
  PythonProcess& python = *process_.python();
  TargetThread& thread = process_.thread(seen.tid);
  if (!sleeps_on_gil(python, seen)) {
    // A thread that is being woken has not run yet, and only a new look at its status shows it.
    TargetThread anew(process_.pid(), seen.tid);
    return !outdated_.contains(seen.tid) && is_same_wait(seen.call, glance_at(anew).call) &&
           thread.activity.has_rested();
  }
  for (const int64_t deadline = now_ns() + kPatienceNs; now_ns() < deadline;
       sleep_until(now_ns() + kNapNs)) {
    if (const SeenThread now = glance_at(thread); now.call) return sleeps_on_gil(python, now);
  }
  return false;
}

}  // namespace truestack
