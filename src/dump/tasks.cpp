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

bool is_in_hub(const Stacks& stacks, const SeenStack& stack) {
  if (stack.places.empty()) return false;
  const Function& root = stacks[stacks[stack.places.front().id].function];
  return loop_part(stacks[root.file], stacks[root.name]).role == LoopRole::Hub;
}

// Empty for a hub, which is no task.
std::vector<DumpFrame> running_frames(const AsyncTask& task, const SeenThread* thread,
                                      Stacks& stacks) {
  if (task.kind == TaskKind::Greenlet) {
    return thread == nullptr || is_in_hub(stacks, thread->stack) ? std::vector<DumpFrame>()
                                                                 : thread->stack.frames;
  }
  const TaskFrame& root = task.frames.front();
  const FrameId coroutine = root.intern(stacks, false);
  std::vector<DumpFrame> frames;
  if (thread != nullptr) frames = frames_in_thread(stacks, root.address, coroutine, thread->stack);
  if (frames.empty()) frames = {{coroutine}, {stacks.marker(kUnsureMarker)}};
  return frames;
}

void warn_of_missing_tasks(TaskReader& reader, PythonProcess& python, bool are_wanted, Dump& dump) {
  std::vector<std::string> sentences = reader.omissions();
  if (are_wanted && reader.misses_coroutines(python.threads().all())) {
    sentences.push_back(
        fmt::format("the tasks of asyncio and Trio are read from Python 3.11 on, and not in {}.",
                    python.runtime().version.text()));
  }
  for (std::string& sentence : sentences) {
    if (std::ranges::count(dump.warnings, sentence) == 0)
      dump.warnings.push_back(std::move(sentence));
  }
}

void add_tasks(PythonProcess& python, Memory& memory, std::span<const SeenThread> threads,
               const DumpOptions& options, Dump& dump, DumpProcess& process) {
  TaskReader reader(python.runtime(), memory);
  Heap heap(python.runtime().layout, memory);
  const std::vector<AsyncTask> tasks = reader.read_all(python.threads().all());
  warn_of_missing_tasks(reader, python, options.tasks, dump);
  for (const AsyncTask& task : tasks) {
    const auto thread = std::ranges::find(threads, task.tid, &SeenThread::namespace_tid);
    DumpTask& shown = process.tasks.emplace_back(DumpTask{
        .name = reader.name_of(task),
        .address = value_of(task.address),
        .state = task.state == TaskState::Ready ? DumpState::Ready : DumpState::Waiting,
        .tid = thread == threads.end() ? 0 : thread->tid,
        .awaited_by = task.parent && task.is_awaited ? value_of(tasks[*task.parent].address) : 0,
        .is_greenlet = task.kind == TaskKind::Greenlet,
    });
    if (task.state == TaskState::Running) {
      shown.state = DumpState::Running;
      shown.frames =
          running_frames(task, thread == threads.end() ? nullptr : &*thread, dump.stacks);
      if (shown.frames.empty()) process.tasks.pop_back();
      continue;
    }
    ++(shown.is_greenlet ? process.suspended_greenlets : process.suspended_tasks);
    for (const TaskFrame& frame : task.frames)
      shown.frames.push_back({frame.intern(dump.stacks, false)});
    if (options.tasks && options.locals) add_task_locals(heap, dump.stacks, task, shown.frames);
  }
  // "Task-2" comes before "Task-10".
  std::ranges::stable_sort(process.tasks, {}, [](const DumpTask& task) {
    return std::tuple(task.awaited_by != 0, task.name.size(), std::string_view(task.name));
  });
}

}  // namespace

void add_wanted_tasks(PythonProcess& python, Memory& memory, std::span<const SeenThread> threads,
                      const DumpOptions& options, Dump& dump, DumpProcess& process) {
  const bool has_idle_loop =
      std::ranges::count(process.threads, Idleness::EventLoop, &DumpThread::idleness) != 0;
  const auto imports = [&](std::string_view module) {
    const std::vector<PythonThread>& states = python.threads().all();
    return !states.empty() && python.modules().find(states[0].interpreter, module) != Address::Null;
  };
  if (options.tasks || has_idle_loop || imports("greenlet") || imports("trio"))
    add_tasks(python, memory, threads, options, dump, process);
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
