#include "dump/stack_reader.h"

#include "dump/locals.h"

namespace truestack {

SeenStack StackReader::describe(std::span<const Binding> bindings,
                                std::span<const ThreadStack> stacks, bool with_locals) {
  SeenStack seen;
  for (size_t i = 0; i < stacks.size(); ++i) {
    const ThreadStack& stack = stacks[i];
    seen.holds_gil = seen.holds_gil || stack.holds_gil;
    seen.wants_gil = seen.wants_gil || stack.wants_gil;
    if (seen.is_unsure) continue;
    seen.is_unsure = stack.is_unsure;
    visit_shown(
        stack, python_.is_collecting(bindings[i].state, stack).value_or(false),
        [&](const PythonFrame& frame) {
          const FrameId id = frame.code->code.intern_frame(stacks_, stack.shown_unit(frame), false);
          seen.frames.push_back({id});
          seen.places.push_back({frame.address, frame.code_address, id});
        },
        [&](std::string_view marker) { seen.frames.push_back({stacks_.marker(marker)}); });
  }
  if (with_locals) add_locals(heap_, stacks_, seen.places, seen.frames);
  return seen;
}

SeenStack StackReader::read_still(const SeenThread& thread, bool with_locals) {
  python_.begin_sample();
  last_read_.clear();
  std::vector<Binding> bindings;
  for (const PythonThread& state : thread.states) {
    ThreadStack& stack = last_read_.emplace_back();
    python_.read_still(state, bindings.emplace_back(Binding{state}).footprint, stack);
    python_.finish_still(stack);
  }
  return describe(bindings, last_read_, with_locals);
}

}  // namespace truestack
