#include "dump/live_threads.h"

#include <algorithm>
#include <utility>

#include "dump/waits/call_waits.h"
#include "os/self/signals.h"
#include "target/cpu_visit.h"

namespace truestack {
namespace {

// A running thread is first only read, then made to keep still, and if that fails read some more.
constexpr int kPlainAttempts = 2;
constexpr int kFirmAttempts = 10;
constexpr int kLastAttempts = 500;
constexpr int64_t kLongestPeekingNs = 50 * kMillisecond;
constexpr int64_t kNapNs = 50 * kMicrosecond;

std::optional<BlockedCall> as_first_made(const std::optional<BlockedCall>& call) {
  return call ? std::optional(original_call(*call)) : std::nullopt;
}

// All but its stack and call.
SeenThread outline_of(const TargetThread& thread) {
  SeenThread seen{.tid = thread.tid(),
                  .namespace_tid = thread.namespace_tid,
                  .system_name = thread.activity.name(),
                  .state = thread.activity.state(),
                  .sleeps = thread.activity.sleeps()};
  for (const Binding& binding : thread.bindings) seen.states.push_back(binding.state);
  return seen;
}

}  // namespace

SeenThread glance_at(TargetThread& thread) {
  thread.activity.poll();
  SeenThread seen = outline_of(thread);
  if (!is_busy(seen.state)) seen.call = as_first_made(thread.activity.blocked_call());
  thread.activity.rest();
  return seen;
}

std::vector<SeenThread> LiveThreads::read_all() {
  process_.doubt_listing();
  process_.list_threads(now_ns());
  process_.bind_states();
  std::vector<SeenThread> seen;
  for (const auto& [tid, thread] : process_.threads()) seen.push_back(read(*thread));
  std::erase_if(seen, [](const SeenThread& each) { return each.state == RunState::Gone; });
  find_gil_waiters(seen);
  return seen;
}

SeenThread LiveThreads::read(TargetThread& thread) {
  Worth wanted = options_.locals ? Worth::LacksNative : Worth::Agreed;
  if (options_.native && options_.stops) wanted = Worth::Whole;
  SeenThread best;
  Worth best_worth = Worth::Nothing;
  Agreement peeks;
  const auto attempt = [&](Attempt how) {
    SeenThread seen;
    const Worth worth = try_reading(thread, how, peeks, seen);
    if (worth < best_worth) {
      outdated_.insert(thread.tid());
      return;
    }
    best = std::move(seen);
    best_worth = worth;
    outdated_.erase(thread.tid());
  };
  // These also load the code objects, which keeps a stop or a visit short.
  for (int i = 0; i < kPlainAttempts && best_worth < wanted; ++i)
    attempt({.with_locals = options_.locals});
  for (int i = 0; i < kFirmAttempts && best_worth < wanted; ++i) {
    // If a stop was refused, a visit may still do.
    const bool stops = options_.stops && i % 2 == 0;
    // Variables are slow to read, so a restless thread is at last tried without them.
    const bool with_locals =
        options_.locals && (i < kFirmAttempts - 2 || best_worth >= Worth::Agreed);
    attempt({.stops = stops, .visits = !stops, .with_locals = with_locals});
    if (best_worth < wanted) sleep_until(now_ns() + kNapNs);
  }
  const int64_t deadline = now_ns() + kLongestPeekingNs;
  const auto is_worth_peeking = [&] {
    return best_worth < Worth::Agreed && is_busy(thread.activity.state()) && now_ns() < deadline;
  };
  for (int i = 0; i < kLastAttempts && is_worth_peeking(); ++i) attempt({});
  if (options_.locals && best.was_read_running) add_locals_of_running(thread, best.stack);
  thread.activity.rest();
  return best;
}

const ThreadReader::Result& LiveThreads::read_once(TargetThread& thread,
                                                   ThreadReader::Request request) {
  thread.activity.poll();
  request.is_displaced = thread.activity.state() == RunState::Runnable;
  request.insists = true;
  // Ctrl-Z must not find us holding a thread, nor Ctrl-C end us before its call is mended.
  std::optional<HeldSignals> held;
  if (request.pauses) held.emplace();
  const ThreadReader::Result& result = process_.reader().read(thread, request);
  for (const int64_t deadline = now_ns() + kPatienceNs;
       tracer_.has_stragglers() && now_ns() < deadline; tracer_.release_stragglers())
    sleep_until(now_ns() + kNapNs);
  return result;
}

LiveThreads::Worth LiveThreads::try_reading(TargetThread& thread, Attempt attempt, Agreement& peeks,
                                            SeenThread& seen) {
  using Method = ThreadReader::Method;
  if (attempt.visits && thread.activity.poll() && is_busy(thread.activity.state()))
    visit_cpu_of(thread.activity);
  SeenStack before;
  SeenStack last;
  const auto describe = [&](std::span<const ThreadStack> stacks) {
    before = std::exchange(last, reader_.describe(thread.bindings, stacks, attempt.with_locals));
  };
  const ThreadReader::Result& result =
      read_once(thread, {.pauses = attempt.stops, .while_still = describe});

  seen = outline_of(thread);
  if (!result.reading) return result.is_lost ? Worth::Nothing : Worth::Whole;
  const Reading& reading = *result.reading;
  if (result.method == Method::Peeked || (result.method == Method::Twice && before != last)) {
    peeks.add(reader_.describe(reading.bindings, reading.stacks, false));
    seen.stack = peeks.best(reader_.stacks());
    seen.state = RunState::Running;
    seen.was_read_running = true;
    return peeks.is_whole() ? Worth::Agreed : Worth::Unsure;
  }
  seen.stack = std::move(last);
  seen.call = as_first_made(reading.call);
  if (seen.stack.is_unsure) return Worth::Unsure;
  if (options_.native && reading.capture.registers.pc != Address::Null)
    seen.merge = process_.program().native()->merge(reading.capture, reading.stacks);
  seen.was_read_running = options_.locals && !attempt.with_locals;
  return options_.native && seen.merge.empty() ? Worth::LacksNative : Worth::Whole;
}

// Variables are read after their stack, and the next reading shows whether their frames stayed.
void LiveThreads::add_locals_of_running(TargetThread& thread, SeenStack& stack) {
  constexpr size_t kReadings = 4;
  std::vector<SeenStack> later;
  while (later.size() < kReadings) {
    const auto& reading = read_once(thread, {}).reading;
    if (!reading) return;
    later.push_back(reader_.describe(reading->bindings, reading->stacks, true));
  }
  add_steady_locals(later, stack);
  outdated_.insert(thread.tid());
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
