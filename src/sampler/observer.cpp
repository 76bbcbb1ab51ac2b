#include "sampler/observer.h"

#include <sys/syscall.h>

#include <algorithm>

#include "os/system_calls.h"

namespace truestack {
namespace {

bool is_same(const ThreadStack& a, const ThreadStack& b) {
  return std::ranges::equal(a.frames, b.frames, [](const PythonFrame& x, const PythonFrame& y) {
    return x.address == y.address && x.code_address == y.code_address && x.position == y.position;
  });
}

WaitReason wait_reason(RunState state, const std::optional<BlockedCall>& call) {
  if (state == RunState::Running) return WaitReason::None;
  if (state == RunState::Runnable) return WaitReason::Cpu;
  if (state == RunState::Stopped) return WaitReason::Stopped;
  const CallKind kind = call ? kind_of_call(call->number) : CallKind::Other;
  if (state == RunState::OnDisk && kind != CallKind::Child) return WaitReason::Disk;
  switch (kind) {
    case CallKind::Lock:
      return WaitReason::Lock;
    case CallKind::Sleep:
      return WaitReason::Sleep;
    // Before 3.11, time.sleep is a select on no descriptors.
    case CallKind::Poll:
      return is_select(call->number) && call->arguments[0] == 0 ? WaitReason::Sleep
                                                                : WaitReason::Poll;
    case CallKind::Io:
      return WaitReason::Io;
    case CallKind::Child:
      return WaitReason::Child;
    case CallKind::Other:
      break;
  }
  return WaitReason::Other;
}

}  // namespace

Observer::Result Observer::observe(ThreadActivity& activity, std::span<Binding> bindings,
                                   bool may_stop) {
  bindings_ = bindings;
  stacks_.resize(bindings.size());
  python_.begin_sample();
  Result result;
  result.stands = read_resting(activity, result);
  if (activity.state() == RunState::Gone) return result;
  if (!result.stands) {
    if (session_.options.engine == Engine::Peek || activity.state() != RunState::Running) {
      peek();
    } else if (!read_by_pausing(activity.tid(), may_stop)) {
      result.is_lost = true;
      return result;
    }
  }
  describe(activity.state(), result);
  return result;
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
    if (activity.has_stayed_off_cpu()) {
      // This reading may stand for long. If stale code cut it short, the next one is whole.
      if (attempt + 1 == kAttempts || std::ranges::none_of(stacks_, &ThreadStack::is_unsure))
        return true;
      python_.begin_sample();
      continue;
    }
    result.call.reset();
    result.has_run_meanwhile = activity.poll();
    python_.begin_sample();
  }
  return false;
}

bool Observer::read_by_pausing(pid_t tid, bool may_stop) {
  // Without the GIL a thread may be in the middle of a system call, which a stop would cut short.
  bool holds_gil = holds_any_gil();
  if (!holds_gil) {
    if (read_without_gil()) return true;
    python_.begin_sample();
    holds_gil = holds_any_gil();
  }
  if (holds_gil && may_stop) {
    const Tracer::Outcome outcome = session_.tracer.stop(pid_, tid);
    if (outcome == Tracer::Outcome::Missed) return false;
    if (outcome == Tracer::Outcome::Stopped) {
      read_still(stacks_);
      session_.tracer.resume();
      finish_still();
      return true;
    }
    ++session_.refused_stops;
  }
  if (holds_gil && !may_stop) ++session_.spared_samples;
  peek();
  return true;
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

// A thread that has entered a subinterpreter gets one stack, with the older interpreter outside.
void Observer::describe(RunState state, Result& result) {
  Observation observation;
  Sample& sample = observation.sample;
  bool holds_gil = false;
  bool wants_gil = false;
  for (size_t i = 0; i < stacks_.size() && !observation.is_unsure; ++i) {
    const ThreadStack& stack = stacks_[i];
    const PythonThread& thread = bindings_[i].state;
    result.has_stale_state = result.has_stale_state || stack.is_gone;
    holds_gil = holds_gil || stack.holds_gil;
    wants_gil = wants_gil || stack.wants_gil ||
                (result.call && result.call->number == SYS_futex &&
                 python_.is_part_of_gil(thread, Address{result.call->arguments[0]}));
    if (!stack.is_unsure && std::ranges::none_of(stack.frames, &PythonFrame::is_visible)) continue;

    sample.state = {};
    const std::optional<bool> in_gc = python_.is_collecting(thread, stack);
    if (in_gc) sample.state.set(StateBit::InGc, *in_gc);
    if (stack.handles_exception)
      sample.state.set(StateBit::HandlesException, *stack.handles_exception);
    sample.interpreter = thread.interpreter.id;
    sample.stack = push_frames(sample.stack, stack, in_gc.value_or(false));
    observation.is_unsure = stack.is_unsure;
    observation.is_truncated = observation.is_truncated || stack.is_truncated;
  }
  if (sample.stack == StackId::None) return;

  // A holder blocks on the GIL's own mutex too, for a moment, as it lets go.
  const bool waits_for_gil = wants_gil && !holds_gil && state != RunState::Stopped;
  sample.state.set(StateBit::OnCpu, state == RunState::Running);
  sample.state.set(StateBit::HoldsGil, holds_gil);
  sample.state.set(StateBit::WaitsForGil, waits_for_gil);
  sample.wait = waits_for_gil && state == RunState::Sleeping ? WaitReason::Gil
                                                             : wait_reason(state, result.call);
  result.observation = observation;
}

StackId Observer::push_frames(StackId stack, const ThreadStack& from, bool in_gc) {
  Stacks& stacks = session_.profile.stacks;
  if (from.is_truncated) stack = stacks.push(stack, stacks.marker(kTruncatedMarker));
  for (const PythonFrame& frame : from.frames) {
    if (frame.is_visible())
      stack = stacks.push(
          stack, frame.code->code.intern_frame(stacks, frame.unit, session_.options.opcodes));
    if (in_gc && frame.address == from.collecting_frame) {
      stack = stacks.push(stack, stacks.marker(kGcMarker));
      in_gc = false;
    }
  }
  if (from.is_unsure) return stacks.push(stack, stacks.marker(kUnsureMarker));
  return in_gc ? stacks.push(stack, stacks.marker(kGcMarker)) : stack;
}

}  // namespace truestack
