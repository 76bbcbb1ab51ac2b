#include "target/thread_reader.h"

#include <algorithm>

namespace truestack {
namespace {

bool is_same(const ThreadStack& a, const ThreadStack& b) {
  return std::ranges::equal(a.frames, b.frames, [](const PythonFrame& x, const PythonFrame& y) {
    return x.address == y.address && x.code_address == y.code_address && x.unit == y.unit;
  });
}

}  // namespace

const ThreadReader::Result& ThreadReader::read(TargetThread& thread, const Request& request) {
  ThreadActivity& activity = thread.activity;
  request_ = &request;
  bindings_ = thread.bindings;
  result_ = {};
  stacks_.resize(bindings_.size());

  read_once(activity);
  if (request.only_at_rest && !result_.stands) return result_;
  if (!result_.is_lost && has_blocked_meanwhile(activity)) read_once(activity);
  if (result_.is_lost || activity.state() == RunState::Gone) return result_;

  // Only a stop tells the registers of a thread that is not blocked. Without one, the rest stands.
  if (native_ != nullptr && request.pauses && request.is_displaced && result_.stands &&
      activity.state() == RunState::Runnable)
    read_stopped(thread.tid());
  if (!capture_.stack.empty()) native_->space().look_for_stack(capture_.registers.sp());
  result_.has_stale_state = std::ranges::any_of(stacks_, &ThreadStack::is_gone);
  result_.reading = {bindings_, stacks_, activity.state(), call_, capture_, activity.name()};
  return result_;
}

void ThreadReader::read_once(ThreadActivity& activity) {
  python_.begin_sample();
  call_.reset();
  result_.method = Method::Resting;
  result_.stands = read_resting(activity);
  if (result_.stands || request_->only_at_rest || activity.state() == RunState::Gone) return;
  capture_ = {};
  const bool stops = request_->pauses && activity.state() == RunState::Running;
  // Without counters every sleeper is read at every tick, and a peek takes several times as long.
  const bool reads_twice =
      request_->insists || (!activity.has_counters() && !is_busy(activity.state()));
  if ((stops ? native_ == nullptr : reads_twice) && read_without_gil(activity)) return;
  call_.reset();
  if (stops) {
    const Tracer::Outcome outcome = read_stopped(activity.tid());
    result_.is_lost = outcome == Tracer::Outcome::Missed;
    if (outcome != Tracer::Outcome::Refused) return;
    ++target_.refused_stops;
  }
  peek();
}

void ThreadReader::poll_again(ThreadActivity& activity) {
  if (activity.poll()) result_.has_run_meanwhile = true;
}

// Otherwise the call in which it now waits would be shown as running.
bool ThreadReader::has_blocked_meanwhile(ThreadActivity& activity) {
  if (activity.state() != RunState::Running || result_.method == Method::Stopped ||
      std::ranges::any_of(stacks_, &ThreadStack::holds_gil))
    return false;
  poll_again(activity);
  return activity.state() == RunState::Sleeping || activity.state() == RunState::OnDisk;
}

// A thread that stays off the CPUs during the read needs no stop to give an exact stack.
bool ThreadReader::read_resting(ThreadActivity& activity) {
  constexpr int kAttempts = 2;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const RunState state = activity.state();
    if (state == RunState::Running || state == RunState::Gone) break;
    if (state != RunState::Runnable) call_ = activity.blocked_call();
    // Without counters, rest is less sure. But a peek gives no native stack, and may be unwanted.
    if (!activity.has_counters() && native_ == nullptr && !request_->only_at_rest) break;
    if (!activity.can_prove_rest()) break;
    read_still(stacks_);
    finish_still();
    capture(state == RunState::Runnable
                ? Registers()
                : Registers::from_sp_and_pc(activity.blocked_sp(), activity.blocked_pc()));
    if (activity.has_rested()) {
      // This reading may stand for long. If stale code cut it short, the next one is whole.
      if (attempt + 1 == kAttempts || std::ranges::none_of(stacks_, &ThreadStack::is_unsure))
        return true;
    } else {
      call_.reset();
      poll_again(activity);
    }
    python_.begin_sample();
  }
  return false;
}

// Nor can its stack change without the GIL, unless it takes that back, which two equal reads rule
// out.
bool ThreadReader::read_without_gil(ThreadActivity& activity) {
  if (std::ranges::any_of(bindings_,
                          [&](const Binding& each) { return python_.holds_gil(each.state); }))
    return false;
  result_.method = Method::Twice;
  if (request_->insists) call_ = activity.blocked_call();
  second_look_.resize(stacks_.size());
  read_still(stacks_);
  read_still(second_look_);
  finish_still();
  const auto agree = [](const ThreadStack& first, const ThreadStack& second) {
    return !first.holds_gil && !second.holds_gil && !first.is_unsure && is_same(first, second);
  };
  if (std::ranges::equal(stacks_, second_look_, agree) &&
      (!call_ || is_same_wait(call_, activity.blocked_call())))
    return true;
  python_.begin_sample();
  return false;
}

Tracer::Outcome ThreadReader::read_stopped(pid_t tid) {
  Tracer& tracer = target_.tracer;
  const Tracer::Outcome outcome = tracer.stop(pid_, tid, request_->is_displaced);
  if (outcome != Tracer::Outcome::Stopped) return outcome;
  python_.begin_sample();
  read_still(stacks_);
  capture(Registers::from_kernel(tracer.registers()));
  tracer.resume();
  finish_still();
  result_.method = Method::Stopped;
  return outcome;
}

void ThreadReader::capture(const Registers& registers) {
  if (native_ == nullptr) return;
  capture_ = registers.pc == Address::Null ? Capture() : native_->capture(registers);
}

void ThreadReader::read_still(std::vector<ThreadStack>& stacks) {
  for (size_t i = 0; i < bindings_.size(); ++i)
    python_.read_still(bindings_[i].state, bindings_[i].footprint, stacks[i]);
  if (!request_->while_still) return;
  for (ThreadStack& stack : stacks) python_.finish_still(stack);
  request_->while_still(stacks);
}

// Left until the thread runs again, unless the stacks were needed sooner.
void ThreadReader::finish_still() {
  if (request_->while_still) return;
  for (ThreadStack& stack : stacks_) python_.finish_still(stack);
}

void ThreadReader::peek() {
  result_.method = Method::Peeked;
  for (size_t i = 0; i < bindings_.size(); ++i)
    python_.read_running(bindings_[i].state, bindings_[i].footprint, stacks_[i]);
}

}  // namespace truestack
