#include "record/heap/origins.h"

#include <algorithm>

namespace truestack {

SharedOrigin Origins::find(const Held<ThreadId>& thread, const Held<StackId>& stack,
                           std::vector<MergeStep> steps) {
  if (std::exchange(known_in_slot_, recording_.heap.slot()) != recording_.heap.slot())
    known_.clear();
  std::vector<uint64_t> places;
  places.reserve(steps.size());
  for (const MergeStep& step : steps)
    places.push_back(step ? hash_values(reinterpret_cast<uintptr_t>(step->source), step->address)
                          : 0);
  SharedOrigin& origin = known_[{thread, stack, std::move(places)}];
  if (!origin) {
    origin = std::make_shared<HeapOrigin>(HeapOrigin{
        thread, stack, std::make_shared<MergedStack>(MergedStack{stack, std::move(steps)})});
  }
  return origin;
}

// If the agent made the reading, the innermost frame is its own, and so may be some further out.
std::vector<MergeStep> Origins::native_steps(const Reading& reading) {
  if (program_.native() == nullptr || reading.capture.registers.pc == Address::Null) return {};
  std::vector<MergeStep> steps = program_.native()->merge(reading.capture, reading.stacks);
  if (!notes_.has_agent) return steps;
  const CodeSource* agent = program_.native()->space().find(reading.capture.registers.pc).source;
  std::erase_if(steps, [&](const MergeStep& step) {
    return agent != nullptr && step && step->source == agent;
  });
  return steps;
}

// A thread that runs no Python works for one that does.
SharedOrigin Origins::of_reading(pid_t tid, const Reading& reading, int64_t now) {
  Held<StackId> stack;
  bool is_unsure = false;
  for (size_t i = 0; i < reading.stacks.size() && !is_unsure; ++i) {
    stack = recording_.interner.push(stack, reading.stacks[i], false, new_code_);
    is_unsure = reading.stacks[i].is_unsure;
  }
  recording_.ask_for_source(pid_, new_code_);
  std::vector<MergeStep> steps = is_unsure ? std::vector<MergeStep>() : native_steps(reading);
  const ProgramNotes::Work* work = stack || tid == pid_ ? nullptr : notes_.at_work(now);
  if (work != nullptr) {
    if (!steps.empty()) steps.insert(steps.begin(), work->depth, MergeStep());
    return find(work->thread, work->stack, std::move(steps));
  }
  const Held<ThreadId> thread = notes_.row_of(tid);
  notes_.note_reading(tid, reading, stack, WaitReason::None, now);
  return find(thread, stack ? stack : no_frame(), std::move(steps));
}

SharedOrigin Origins::at_work(int64_t now) {
  const ProgramNotes::Work* work = notes_.at_work(now);
  return work != nullptr ? find(work->thread, work->stack) : find(notes_.row_of(pid_), no_frame());
}

SharedOrigin Origins::of_books(std::string_view marker) {
  SharedOrigin& origin = markers_[marker];
  if (origin) return origin;
  Interner& interner = recording_.interner;
  const Held<ThreadId> thread = interner.add_thread(notes_.process, 0);
  interner.name_thread(thread, marker);
  const Held<StackId> stack = interner.push({}, marker);
  return origin = std::make_shared<HeapOrigin>(
             HeapOrigin{thread, stack, std::make_shared<MergedStack>(MergedStack{stack}), true});
}

}  // namespace truestack
