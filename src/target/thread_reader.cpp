#include "target/thread_reader.h"

#include <algorithm>

namespace truestack {
namespace {

bool is_same(const ThreadStack& a, const ThreadStack& b) {
  return std::ranges::equal(a.frames, b.frames, [](const PythonFrame& x, const PythonFrame& y) {
    return x.address == y.address && x.code_address == y.code_address && x.unit == y.unit;
  });
}

// Whether the call is an event loop's, which CPython repeats if it is interrupted.
bool is_in_selectors(std::span<const ThreadStack> stacks) {
  const PythonFrame* innermost = nullptr;
  for (const ThreadStack& stack : stacks) {
    if (stack.is_unsure) return false;
    for (const PythonFrame& frame : stack.frames) {
      if (frame.is_visible()) innermost = &frame;
    }
  }
  return innermost != nullptr && innermost->code->code.file().ends_with("/selectors.py");
}

}  // namespace

const ThreadReader::Result& ThreadReader::read(TargetThread& thread, const Request& request) {
  ThreadActivity& activity = thread.activity;
  const bool was_sleeping = activity.state() == RunState::Sleeping;
  request_ = &request;
  bindings_ = thread.bindings;
  may_stop_ = request.may_stop && policy_.may_stop(thread.tid(), thread.has_children) &&
              !native_stops_.has_cut_write_of(thread.tid());
  is_steady_ = thread.wakefulness.is_steady(activity);
  result_.reading.reset();
  result_.is_lost = result_.has_stale_state = result_.has_run_meanwhile = false;
  call_.reset();
  stacks_.resize(bindings_.size());

  read_once(activity);
  if (!result_.is_lost && has_blocked_meanwhile(activity)) read_once(activity);
  if (was_sleeping && !call_) thread.wakefulness.distrust(activity);
  if (result_.is_lost || activity.state() == RunState::Gone) return result_;

  if (native_ != nullptr && needs_registers_) stop_for_registers(thread.tid());
  if (!capture_.stack.empty()) native_->space().look_for_stack(capture_.registers.sp());
  if (result_.method == Method::Stopped) thread.wakefulness.note_stop();
  if (call_)
    policy_.note_call(activity, *call_,
                      fails_when_woken(call_->number) && is_in_selectors(stacks_));
  result_.has_stale_state = std::ranges::any_of(stacks_, &ThreadStack::is_gone);
  result_.reading = {bindings_, stacks_, activity.state(), call_, capture_, activity.name()};
  return result_;
}

void ThreadReader::note_call(TargetThread& thread) {
  if (thread.activity.state() != RunState::Sleeping) return;
  const auto call = thread.activity.blocked_call();
  if (!call) return;
  // Only the stack tells whether CPython would repeat such a call.
  if (fails_when_woken(call->number) && !thread.bindings.empty() && read(thread, {}).stands) return;
  policy_.note_call(thread.activity, *call, false);
}

void ThreadReader::read_once(ThreadActivity& activity) {
  python_.begin_sample();
  capture_ = {};
  result_.method = Method::Resting;
  result_.stands = read_resting(activity);
  needs_registers_ =
      result_.stands && activity.state() == RunState::Runnable && request_->is_displaced;
  if (result_.stands || activity.state() == RunState::Gone) return;
  capture_ = {};
  if (request_->pauses && activity.state() == RunState::Running) {
    read_by_pausing(activity.tid());
  } else if (!request_->insists || !read_waking(activity)) {
    peek();
  }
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
    // Without counters, rest is less sure. But a native stack can be had in no other way.
    if (!activity.has_counters() && (!request_->insists || native_ == nullptr)) break;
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

bool ThreadReader::read_waking(ThreadActivity& activity) {
  call_ = activity.blocked_call();
  if (read_without_gil() && (!call_ || is_same_wait(call_, activity.blocked_call()))) return true;
  python_.begin_sample();
  return false;
}

void ThreadReader::read_by_pausing(pid_t tid) {
  // Without the GIL a thread may be in the middle of a system call, which a stop would cut short.
  bool holds_gil = holds_any_gil();
  if (!holds_gil) {
    needs_registers_ = read_without_gil();
    if (needs_registers_) return;
    python_.begin_sample();
    holds_gil = holds_any_gil();
  }
  if (holds_gil && may_stop_) {
    const Tracer::Outcome outcome = read_stopped(tid, false);
    result_.is_lost = outcome == Tracer::Outcome::Missed;
    if (outcome != Tracer::Outcome::Refused) return;
    ++target_.refused_stops;
  }
  if (holds_gil && !may_stop_) ++target_.spared_stops;
  peek();
}

Tracer::Outcome ThreadReader::read_stopped(pid_t tid, bool is_displaced) {
  Tracer& tracer = target_.tracer;
  const Tracer::Outcome outcome = tracer.stop(pid_, tid, is_displaced);
  if (outcome != Tracer::Outcome::Stopped) return outcome;
  python_.begin_sample();
  read_still(stacks_);
  capture(Registers::from_kernel(tracer.registers()));
  interrupted_call_ = tracer.interrupted_call();
  tracer.resume();
  finish_still();
  result_.method = Method::Stopped;
  return outcome;
}

// If there is no stop, the Python frames that were read without one stand.
void ThreadReader::stop_for_registers(pid_t tid) {
  const bool holds_gil = std::ranges::any_of(stacks_, &ThreadStack::holds_gil);
  const uint64_t place = NativeStops::place_of(tid, stacks_);
  // A stop that came too late for its sample has interrupted the call all the same.
  if (const auto call = target_.tracer.take_late_call(tid))
    native_stops_.note_stop(place, tid, call);
  const bool is_safe = (holds_gil && !native_stops_.has_cut_write_of(tid)) ||
                       native_stops_.may_stop(place, is_steady_);
  if (!may_stop_ || !is_safe ||
      read_stopped(tid, request_->is_displaced) != Tracer::Outcome::Stopped)
    return;
  if (std::ranges::none_of(stacks_, &ThreadStack::holds_gil))
    native_stops_.note_stop(NativeStops::place_of(tid, stacks_), tid, interrupted_call_);
}

void ThreadReader::capture(const Registers& registers) {
  if (native_ == nullptr) return;
  capture_ = registers.pc == Address::Null ? Capture() : native_->capture(registers);
}

// Nor can its stack change, unless it takes the GIL back, which two equal reads rule out.
bool ThreadReader::read_without_gil() {
  result_.method = Method::Twice;
  second_look_.resize(stacks_.size());
  read_still(stacks_);
  read_still(second_look_);
  finish_still();
  return std::ranges::equal(
      stacks_, second_look_, [](const ThreadStack& first, const ThreadStack& second) {
        return !first.holds_gil && !second.holds_gil && !first.is_unsure && is_same(first, second);
      });
}

bool ThreadReader::holds_any_gil() {
  return std::ranges::any_of(
      bindings_, [&](const Binding& binding) { return python_.holds_gil(binding.state); });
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
