#include "target/observer.h"

#include <algorithm>

#include "os/self/clock.h"
#include "record/native_process.h"

namespace truestack {
namespace {

bool is_same(const ThreadStack& a, const ThreadStack& b) {
  return std::ranges::equal(a.frames, b.frames, [](const PythonFrame& x, const PythonFrame& y) {
    return x.address == y.address && x.code_address == y.code_address && x.position == y.position;
  });
}

}  // namespace

Observer::Result Observer::observe(ThreadActivity& activity, std::span<Binding> bindings,
                                   Circumstances circumstances) {
  bindings_ = bindings;
  stacks_.resize(bindings.size());
  has_stopped_ = false;
  if (native_stops_.has_cut_write_of(activity.tid())) circumstances.may_stop = false;
  Result result;
  read(activity, circumstances, result);
  if (!result.is_lost && has_blocked_meanwhile(activity, result))
    read(activity, circumstances, result);
  if (result.is_lost || activity.state() == RunState::Gone) return result;
  if (native_ != nullptr && needs_registers_) stop_for_registers(activity.tid(), circumstances);
  if (!capture_.stack.empty()) native_->space().look_for_stack(capture_.registers.sp());
  result.was_stopped = has_stopped_;
  result.has_stale_state = std::ranges::any_of(stacks_, &ThreadStack::is_gone);
  result.observation =
      describe(session_, python_,
               {bindings_, stacks_, activity.state(), result.call, &loops_, native_, capture_});
  return result;
}

void Observer::read(ThreadActivity& activity, Circumstances circumstances, Result& result) {
  python_.begin_sample();
  capture_ = {};
  result.stands = read_resting(activity, result);
  needs_registers_ =
      result.stands && activity.state() == RunState::Runnable && circumstances.is_displaced;
  if (result.stands || activity.state() == RunState::Gone) return;
  capture_ = {};
  if (session_.options.engine == Engine::Pause && activity.state() == RunState::Running) {
    result.is_lost = !read_by_pausing(activity.tid(), circumstances.may_stop);
  } else {
    peek();
  }
}

// Otherwise the call in which it now waits would be shown as running.
bool Observer::has_blocked_meanwhile(ThreadActivity& activity, Result& result) const {
  if (activity.state() != RunState::Running || has_stopped_ ||
      std::ranges::any_of(stacks_, &ThreadStack::holds_gil))
    return false;
  result.has_run_meanwhile = activity.poll() || result.has_run_meanwhile;
  return activity.state() == RunState::Sleeping || activity.state() == RunState::OnDisk;
}

// A thread that stays off the CPUs during the read needs no stop to give an exact stack.
bool Observer::read_resting(ThreadActivity& activity, Result& result) {
  constexpr int kAttempts = 2;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const RunState state = activity.state();
    if (state == RunState::Running || state == RunState::Gone) break;
    if (state != RunState::Runnable) result.call = activity.blocked_call();
    if (!activity.has_counters()) break;
    read_still(stacks_);
    finish_still();
    capture(state == RunState::Runnable
                ? Registers()
                : Registers::from_sp_and_pc(activity.blocked_sp(), activity.blocked_pc()));
    if (activity.has_stayed_off_cpu()) {
      // This reading may stand for long. If stale code cut it short, the next one is whole.
      if (attempt + 1 == kAttempts || std::ranges::none_of(stacks_, &ThreadStack::is_unsure))
        return true;
      python_.begin_sample();
      continue;
    }
    result.call.reset();
    result.has_run_meanwhile = activity.poll() || result.has_run_meanwhile;
    python_.begin_sample();
  }
  return false;
}

bool Observer::read_by_pausing(pid_t tid, bool may_stop) {
  // Without the GIL a thread may be in the middle of a system call, which a stop would cut short.
  bool holds_gil = holds_any_gil();
  if (!holds_gil) {
    needs_registers_ = read_without_gil();
    if (needs_registers_) return true;
    python_.begin_sample();
    holds_gil = holds_any_gil();
  }
  if (holds_gil && may_stop) {
    const Tracer::Outcome outcome = read_stopped(tid, false);
    if (outcome != Tracer::Outcome::Refused) return outcome == Tracer::Outcome::Stopped;
    ++session_.refused_stops;
  }
  if (holds_gil && !may_stop) ++session_.spared_samples;
  peek();
  return true;
}

Tracer::Outcome Observer::read_stopped(pid_t tid, bool is_displaced) {
  Tracer& tracer = session_.tracer;
  const Tracer::Outcome outcome = tracer.stop(pid_, tid, is_displaced);
  if (outcome != Tracer::Outcome::Stopped) return outcome;
  python_.begin_sample();
  read_still(stacks_);
  capture(Registers::from_kernel(tracer.registers()));
  interrupted_call_ = tracer.interrupted_call();
  tracer.resume();
  finish_still();
  has_stopped_ = true;
  return outcome;
}

// If there is no stop, the Python frames that were read without one stand.
void Observer::stop_for_registers(pid_t tid, Circumstances circumstances) {
  const bool holds_gil = std::ranges::any_of(stacks_, &ThreadStack::holds_gil);
  const uint64_t place = NativeStops::place_of(tid, stacks_);
  // A stop that came too late for its sample has interrupted the call all the same.
  if (const auto call = session_.tracer.take_late_call(tid))
    native_stops_.note_stop(place, tid, call);
  const bool is_safe = (holds_gil && !native_stops_.has_cut_write_of(tid)) ||
                       native_stops_.may_stop(place, circumstances.is_steady);
  if (!circumstances.may_stop || !is_safe ||
      read_stopped(tid, circumstances.is_displaced) != Tracer::Outcome::Stopped)
    return;
  if (std::ranges::none_of(stacks_, &ThreadStack::holds_gil))
    native_stops_.note_stop(NativeStops::place_of(tid, stacks_), tid, interrupted_call_);
}

void Observer::capture(const Registers& registers) {
  capture_ = {};
  if (native_ == nullptr || registers.pc == Address::Null) return;
  capture_ = {registers, copy_stack(native_->space(), registers.sp(), stack_copy_), {}, now_ns()};
}

// Nor can its stack change, unless it takes the GIL back, which two equal reads rule out.
bool Observer::read_without_gil() {
  second_look_.resize(stacks_.size());
  read_still(stacks_);
  read_still(second_look_);
  finish_still();
  return std::ranges::equal(
      stacks_, second_look_, [](const ThreadStack& first, const ThreadStack& second) {
        return !first.holds_gil && !second.holds_gil && !first.is_unsure && is_same(first, second);
      });
}

bool Observer::holds_any_gil() {
  return std::ranges::any_of(
      bindings_, [&](const Binding& binding) { return python_.holds_gil(binding.state); });
}

void Observer::read_still(std::vector<ThreadStack>& stacks) {
  for (size_t i = 0; i < bindings_.size(); ++i)
    python_.read_still(bindings_[i].state, bindings_[i].footprint, stacks[i]);
}

void Observer::finish_still() {
  for (ThreadStack& stack : stacks_) python_.finish_still(stack);
}

void Observer::peek() {
  for (size_t i = 0; i < bindings_.size(); ++i)
    python_.read_running(bindings_[i].state, bindings_[i].footprint, stacks_[i]);
}

}  // namespace truestack
