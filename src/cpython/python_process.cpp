#include "cpython/python_process.h"

#include <algorithm>

#include "cpython/code/code_owner.h"

namespace truestack {

PythonProcess::PythonProcess(Runtime runtime, Memory& memory)
    : runtime_(std::move(runtime)),
      memory_(memory),
      objects_(runtime_.layout, memory),
      modules_(runtime_.layout, memory, objects_),
      codes_(runtime_.layout, memory, objects_),
      threads_(runtime_, memory),
      gil_futexes_(runtime_.layout, memory),
      exact_(runtime_.layout, memory, objects_, codes_),
      peek_(runtime_.layout, memory, objects_, codes_) {}

std::map<pid_t, std::vector<PythonThread>> PythonProcess::states_by_tid(std::vector<pid_t> tids) {
  std::ranges::sort(tids);
  threads_.refresh(tids);
  std::map<pid_t, std::vector<PythonThread>> states;
  for (const PythonThread& state : threads_.all()) states[state.tid].push_back(state);
  return states;
}

std::optional<std::string> PythonProcess::name_of(const PythonThread& thread) {
  constexpr size_t kMaxRemembered = 256;
  if (names_.size() > kMaxRemembered) names_.clear();
  const Interpreter& interpreter = thread.interpreter;
  auto& names =
      names_.try_emplace({interpreter.address, interpreter.id}, objects_, modules_).first->second;
  return names.name_of(thread);
}

void PythonProcess::name_generated_code(const ThreadStack& stack) {
  for (const PythonFrame& frame : stack.frames) {
    if (frame.code == nullptr || !frame.code->code.wants_name()) continue;
    const Address owner = frame.function != Address::Null
                              ? frame.function
                              : owner_in_frame(frame.address, runtime_.layout, memory_);
    name_for_owner(*frame.code, owner, runtime_.layout, memory_);
  }
}

std::optional<bool> PythonProcess::is_collecting(const PythonThread& thread,
                                                 const ThreadStack& stack) {
  if (!stack.collector_is_running) return false;
  if (stack.collecting_frame != Address::Null) {
    return std::ranges::find(stack.frames, stack.collecting_frame, &PythonFrame::address) !=
           stack.frames.end();
  }
  if (stack.world_stopper != Address::Null) {
    last_collector_ = stack.world_stopper;
    return stack.world_stopper == thread.address;
  }
  if (!stack.holds_gil || !runtime_.version.free_threaded) return stack.holds_gil;
  // Without a GIL, the others run again while finalizers do. The list may not have them yet.
  if (threads_.may_have_grown()) return std::nullopt;
  // They are looked at later than the stack was, so one that rests now may have been the collector,
  // unless this one was seen to be.
  const bool was_collector = last_collector_ == thread.address;
  const bool is_alone = std::ranges::none_of(threads_.all(), [&](const PythonThread& other) {
    return other.address != thread.address &&
           other.interpreter.address == thread.interpreter.address &&
           (!was_collector || holds_gil(other));
  });
  return is_alone ? std::optional(true) : std::nullopt;
}

}  // namespace truestack
