#include "dump/tasks.h"

#include <fmt/core.h>

#include <algorithm>

#include "cpython/suspended/task_reader.h"
#include "dump/locals.h"

namespace truestack {
namespace {

// The end of `frames` that has `count` Python frames, and starts with one.
std::vector<DumpFrame> last_python_frames(const Stacks& stacks,
                                          const std::vector<DumpFrame>& frames, int64_t count) {
  auto first = frames.end();
  while (first != frames.begin() && count > 0) {
    --first;
    if (stacks[stacks[first->id].function].kind == FrameKind::Python) --count;
  }
  return {first, frames.end()};
}

// A running task's callees are in its thread's stack. Empty if that was read at another moment.
std::vector<DumpFrame> frames_in_thread(const Stacks& stacks, Address frame, FrameId coroutine,
                                        const SeenStack& stack) {
  const auto place = std::ranges::find(stack.places, frame, &FramePlace::frame);
  if (place == stack.places.end() || stacks[place->id].function != stacks[coroutine].function)
    return {};
  return last_python_frames(stacks, stack.frames, stack.places.end() - place);
}

// The task may wake at any moment, so its variables count only if two readings agree.
void add_task_locals(Heap& heap, const Stacks& stacks, const AsyncTask& task,
                     std::vector<DumpFrame>& frames) {
  heap.forget();
  std::vector<FramePlace> places;
  for (size_t i = 0; i < frames.size(); ++i) {
    const Address frame = task.frames[i].address;
    const Address code = heap.reference(frame + heap.layout().frame_code);
    const int32_t first_line = stacks[stacks[frames[i].id].function].line;
    if (heap.memory().read<int32_t>(code + heap.layout().code_first_line) == first_line)
      places.push_back({frame, code, frames[i].id});
  }
  std::vector<DumpFrame> first = frames;
  std::vector<DumpFrame> second = frames;
  add_locals(heap, stacks, places, first);
  add_locals(heap, stacks, places, second);
  if (first == second) frames = std::move(first);
}

}  // namespace

void add_tasks(PythonProcess& python, Memory& memory, std::span<const SeenThread> threads,
               bool with_locals, Dump& dump, DumpProcess& process) {
  TaskReader reader(python.runtime(), memory);
  if (!reader.is_supported()) {
    dump.warnings.emplace_back(
        fmt::format("tasks are read from Python 3.11 on, and process {} runs {}.", process.pid,
                    process.python_version));
    return;
  }
  Heap heap(python.runtime().layout, memory);
  const std::vector<AsyncTask> tasks = reader.read_all(python.threads().all());
  for (const AsyncTask& task : tasks) {
    const auto thread = std::ranges::find(threads, task.tid, &SeenThread::namespace_tid);
    DumpTask& shown = process.tasks.emplace_back(DumpTask{
        .name = reader.name_of(task.address),
        .address = value_of(task.address),
        .state = task.state == TaskState::Ready ? DumpState::Ready : DumpState::Waiting,
        .tid = thread == threads.end() ? 0 : thread->tid,
        .awaited_by = task.parent && task.is_awaited ? value_of(tasks[*task.parent].address) : 0,
    });
    if (task.state == TaskState::Running) {
      shown.state = DumpState::Running;
      const TaskFrame& root = task.frames.front();
      const FrameId coroutine = root.intern(dump.stacks, false);
      if (thread != threads.end())
        shown.frames = frames_in_thread(dump.stacks, root.address, coroutine, thread->stack);
      if (shown.frames.empty()) shown.frames = {{coroutine}, {dump.stacks.marker(kUnsureMarker)}};
      continue;
    }
    for (const TaskFrame& frame : task.frames)
      shown.frames.push_back({frame.intern(dump.stacks, false)});
    if (with_locals) add_task_locals(heap, dump.stacks, task, shown.frames);
  }
  // "Task-2" comes before "Task-10".
  std::ranges::stable_sort(process.tasks, {}, [](const DumpTask& task) {
    return std::tuple(task.awaited_by != 0, task.name.size(), std::string_view(task.name));
  });
}

void add_wanted_tasks(PythonProcess& python, Memory& memory, std::span<const SeenThread> threads,
                      const DumpOptions& options, Dump& dump, DumpProcess& process) {
  const bool has_idle_loop =
      std::ranges::count(process.threads, Idleness::EventLoop, &DumpThread::idleness) != 0;
  if (options.tasks || (has_idle_loop && TaskReader(python.runtime(), memory).is_supported()))
    add_tasks(python, memory, threads, options.tasks && options.locals, dump, process);
}

void add_native_callees(const Stacks& stacks, DumpProcess& process) {
  for (DumpTask& task : process.tasks) {
    if (task.state != DumpState::Running) continue;
    const auto thread = std::ranges::find(process.threads, task.tid, &DumpThread::tid);
    const FrameId innermost = task.frames.back().id;
    if (thread == process.threads.end() ||
        stacks[stacks[innermost].function].kind == FrameKind::Marker)
      continue;
    const auto count = std::ranges::count_if(task.frames, [&](const DumpFrame& frame) {
      return stacks[stacks[frame.id].function].kind == FrameKind::Python;
    });
    task.frames = last_python_frames(stacks, thread->frames, count);
  }
}

}  // namespace truestack
