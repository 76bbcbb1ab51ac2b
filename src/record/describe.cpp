#include "record/describe.h"

#include <sys/syscall.h>

#include "record/native_process.h"

namespace truestack {
namespace {

StackId push_frames(Session& session, PythonProcess& python, StackId stack, const ThreadStack& from,
                    bool in_gc) {
  Stacks& stacks = session.profile.stacks;
  if (from.is_truncated) stack = stacks.push(stack, stacks.marker(kTruncatedMarker));
  for (const PythonFrame& frame : from.frames) {
    if (frame.is_visible()) {
      Code& code = frame.code->code;
      code.report_sighting(python.sightings());
      stack = stacks.push(stack, code.intern_frame(stacks, frame.unit, session.options.opcodes));
    }
    if (in_gc && frame.address == from.collecting_frame) {
      stack = stacks.push(stack, stacks.marker(kGcMarker));
      in_gc = false;
    }
  }
  if (from.is_unsure) return stacks.push(stack, stacks.marker(kUnsureMarker));
  return in_gc ? stacks.push(stack, stacks.marker(kGcMarker)) : stack;
}

}  // namespace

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

// A thread that has entered a subinterpreter gets one stack, with the older interpreter outside.
std::optional<Observation> describe(Session& session, PythonProcess& python,
                                    const Reading& reading) {
  const RunState state = reading.state;
  Observation observation;
  Sample& sample = observation.sample;
  bool holds_gil = false;
  bool wants_gil = false;
  for (size_t i = 0; i < reading.stacks.size() && !observation.is_unsure; ++i) {
    const ThreadStack& stack = reading.stacks[i];
    const PythonThread& thread = reading.bindings[i].state;
    holds_gil = holds_gil || stack.holds_gil;
    wants_gil = wants_gil || stack.wants_gil ||
                (reading.call && reading.call->number == SYS_futex &&
                 python.is_part_of_gil(thread, Address{reading.call->arguments[0]}));
    if (!stack.is_unsure && std::ranges::none_of(stack.frames, &PythonFrame::is_visible)) continue;

    sample.state = {};
    const std::optional<bool> in_gc = python.is_collecting(thread, stack);
    if (in_gc) sample.state.set(StateBit::InGc, *in_gc);
    if (stack.handles_exception)
      sample.state.set(StateBit::HandlesException, *stack.handles_exception);
    sample.interpreter = thread.interpreter.id;
    sample.stack = push_frames(session, python, sample.stack, stack, in_gc.value_or(false));
    observation.is_unsure = stack.is_unsure;
    observation.is_truncated = observation.is_truncated || stack.is_truncated;
  }
  if (sample.stack == StackId::None) {
    sample.state.set(StateBit::InGc, false);
    sample.state.set(StateBit::HandlesException, false);
  }
  if (reading.native != nullptr && !observation.is_unsure) {
    observation.merged = reading.native->merge(reading.capture, reading.stacks,
                                               session.profile.stacks, sample.stack);
  }
  if (sample.stack == StackId::None && !observation.merged) return std::nullopt;

  // A holder blocks on the GIL's own mutex too, for a moment, as it lets go.
  const bool waits_for_gil = wants_gil && !holds_gil && state != RunState::Stopped;
  sample.state.set(StateBit::OnCpu, state == RunState::Running);
  sample.state.set(StateBit::HoldsGil, holds_gil);
  sample.state.set(StateBit::WaitsForGil, waits_for_gil);
  sample.wait = waits_for_gil && state == RunState::Sleeping ? WaitReason::Gil
                                                             : wait_reason(state, reading.call);
  if (reading.loops != nullptr) reading.loops->annotate(observation, reading.stacks);
  return observation;
}

}  // namespace truestack
