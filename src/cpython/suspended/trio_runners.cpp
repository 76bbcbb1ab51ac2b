#include "cpython/suspended/trio_runners.h"

#include <utility>

#include "cpython/objects/frame_values.h"
#include "cpython/outside/thread_copy.h"
#include "cpython/suspended/task_kinds.h"

namespace truestack {

// Null once it has ended.
Address TrioRunners::tasks_of(Address runner) {
  if (runner == Address::Null || objects_.type_of(runner) != runner_type_) return Address::Null;
  const Address tasks = memory_.pointer(runner + tasks_offset_);
  return memory_.read<uint64_t>(tasks + layout_.set_used).value_or(0) == 0 ? Address::Null : tasks;
}

// The thread runs on, so this may miss it.
Address TrioRunners::frame_running(Address code, const PythonThread& thread) {
  constexpr size_t kMostFrames = 4096;
  Address at = layout_.thread_cframe == kAbsent
                   ? memory_.pointer(thread.address + layout_.thread_frame)
                   : memory_.pointer(memory_.pointer(thread.address + layout_.thread_cframe) +
                                     layout_.cframe_frame);
  for (size_t i = 0; at != Address::Null && i < kMostFrames; ++i) {
    const auto bytes = memory_.bytes({at, layout_.frame_size});
    const auto frame = bytes ? parse_frame(layout_, at, View(*bytes)) : std::nullopt;
    if (!frame) break;
    if (frame->owner != FrameOwner::Shim && frame->code_address == code) return at;
    at = frame->previous;
  }
  return Address::Null;
}

Address TrioRunners::search(const PythonThread& thread) {
  constexpr int kWalks = 4;
  const Address function = modules_.attribute(thread.interpreter, kModule, "run");
  if (function == Address::Null) return function;
  const Address code = memory_.pointer(function + layout_.function_code);
  Address frame{};
  for (int i = 0; i < kWalks && frame == Address::Null; ++i) frame = frame_running(code, thread);
  if (frame == Address::Null) return frame;

  Heap heap(layout_, memory_);
  const Address runner = FrameValues(heap, frame).scope().variable("runner");
  if (heap.type_name(runner) != "Runner") return Address::Null;
  const Address type = objects_.type_of(runner);
  const auto offset = objects_.slot_offset(type, "tasks");
  if (!offset || !trio_fields(objects_, modules_.attribute(thread.interpreter, kModule, "Task"))) {
    // Nothing can be read of a process that has exited.
    has_met_unknown_ = has_met_unknown_ || objects_.type_of(runner) == type;
    return Address::Null;
  }
  runner_type_ = type;
  tasks_offset_ = *offset;
  return runner;
}

// Each step of a task enters a context. A thread that has entered none since it was last searched
// has started no runner, but that search may have missed one.
std::optional<TrioRunners::Runner> TrioRunners::find(const PythonThread& thread) {
  constexpr size_t kMostThreads = 16 * 1024;
  constexpr size_t kMostSkipped = 32;
  if (searches_.size() > kMostThreads) searches_.clear();
  Search& last = searches_[thread.address];
  if (tasks_of(last.runner) == Address::Null) {
    const uint32_t version =
        memory_.read<uint32_t>(thread.address + layout_.thread_context_version).value_or(0);
    last.runner = Address::Null;
    if (version != last.context_version || (version != 0 && ++last.skipped > kMostSkipped))
      last = {version, 0, search(thread)};
  }
  const Address tasks = tasks_of(last.runner);
  return tasks == Address::Null ? std::nullopt : std::optional(Runner{last.runner, tasks});
}

}  // namespace truestack
