#include "walkers.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "../support/host_walker.h"
#include "base/error.h"
#include "cpython/suspended/task_reader.h"
#include "dump/stack_reader.h"
#include "dump/tasks.h"
#include "dump/waits/explain.h"

namespace truestack {
namespace {

// Later samples start from what earlier ones have left in the caches.
constexpr int kSamples = 3;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "Broken promise: %s\n", what);
  std::abort();
}

void name_frames(const ThreadStack& stack, Stacks& stacks) {
  for (const PythonFrame& frame : stack.frames) {
    if (frame.is_visible()) frame.code->code.intern_frame(stacks, frame.unit, true);
  }
}

std::vector<pid_t> tids_of(const Image& image) {
  std::vector<pid_t> tids(image.threads.size());
  std::ranges::transform(image.threads, tids.begin(), &SeenThread::tid);
  std::ranges::sort(tids);
  return tids;
}

void walk_threads(Image& image, size_t thread, CorruptedMemory& memory) {
  PythonProcess python(image.runtime, memory);
  for (int sample = 0; sample < 2; ++sample) {
    python.threads().may_have_grown();
    python.threads().refresh(tids_of(image));
    python.threads().find_active();
    for (const PythonThread& state : image.threads[thread].states) python.name_of(state);
  }
}

void sample_stacks(const Runtime& runtime, const SeenThread& thread, Memory& memory,
                   bool is_still) {
  PythonProcess python(runtime, memory);
  Stacks stacks;
  ThreadStack stack;
  for (const PythonThread& state : thread.states) {
    Footprint footprint;
    for (int sample = 0; sample < kSamples; ++sample) {
      python.begin_sample();
      // Whether peek scouts must not depend on the clock, or a fault would not repeat.
      footprint.fresh_until_ns = sample == kSamples - 1 ? INT64_MAX : 0;
      if (is_still) {
        python.read_still(state, footprint, stack);
        python.finish_still(stack);
      } else {
        python.read_running(state, footprint, stack);
      }
      python.holds_gil(state);
      python.is_collecting(state, stack);
      name_frames(stack, stacks);
    }
  }
}

void walk_exact(Image& image, size_t thread, CorruptedMemory& memory) {
  sample_stacks(image.runtime, image.threads[thread], memory, true);
}

void walk_peek(Image& image, size_t thread, CorruptedMemory& memory) {
  sample_stacks(image.runtime, image.threads[thread], memory, false);
}

void walk_bpf(Image& image, size_t thread, CorruptedMemory& memory) {
  HostWalker walker(image.runtime, memory);
  const CoreFile::Thread& noted = image.core.threads()[thread];
  Stacks stacks;
  for (int sample = 0; sample < kSamples; ++sample) {
    for (const ThreadStack& stack : walker.read(noted.thread_pointer, registers_of(noted).sp()))
      name_frames(stack, stacks);
  }
}

void check_tasks(const std::vector<AsyncTask>& tasks) {
  for (const AsyncTask& task : tasks) {
    require(!task.frames.empty(), "a task has frames");
    require(!task.parent || task.parent_frames <= tasks.at(*task.parent).frames.size(),
            "a parent has the frames that lead to its child");
    size_t depth = 0;
    for (auto at = task.parent; at; at = tasks.at(*at).parent)
      require(++depth < tasks.size(), "parents form no cycle");
  }
}

void read_tasks(const Runtime& runtime, const Image& image, Memory& memory) {
  constexpr size_t kBatch = 16;
  std::vector<PythonThread> states;
  for (const SeenThread& thread : image.threads)
    states.insert(states.end(), thread.states.begin(), thread.states.end());
  TaskReader reader(runtime, memory);
  for (reader.begin(states); !reader.is_done();) check_tasks(reader.read_some(kBatch).tasks);
}

void walk_tasks(Image& image, size_t /*thread*/, CorruptedMemory& memory) {
  read_tasks(image.runtime, image, memory);
}

Image::Context context_of(size_t thread, Memory& memory) {
  return memory.read<Image::Context>(Image::context_of(thread)).value_or(Image::Context{});
}

void walk_native(Image& image, size_t thread, CorruptedMemory& memory) {
  PythonProcess python(image.runtime, memory);
  Heap heap(image.runtime.layout, memory);
  Stacks stacks;
  StackReader reader(python, heap, stacks);
  AddressSpace space(image.library(), memory, image.mappings);
  reader.unwind_in(space);
  reader.read_still(image.threads[thread], false);
  // A stop gives all registers, and /proc only two.
  const Registers all = Registers::from_kernel(context_of(thread, memory).registers);
  for (const Registers& registers : {all, Registers::from_sp_and_pc(all.sp(), all.pc)}) {
    reader.copy_native(registers);
    // Only a JIT's names come from memory.
    for (const MergeStep& step : reader.merge_native()) {
      if (step && !step->is_gap() &&
          space.find_in_jit_objects(Address{step->address}).source == step->source)
        step->names();
    }
  }
}

// Neighbours were started together, and so hold each other's locks.
void dump_threads(const Runtime& runtime, const Image& image, size_t first, Memory& memory) {
  constexpr size_t kNeighbours = 3;
  PythonProcess python(runtime, memory);
  Heap heap(runtime.layout, memory);
  Stacks stacks;
  StackReader reader(python, heap, stacks);
  std::vector<SeenThread> threads;
  for (size_t i = first; i < std::min(first + kNeighbours, image.threads.size()); ++i) {
    SeenThread& thread = threads.emplace_back(image.threads[i]);
    if (thread.call) thread.call = context_of(i, memory).call;
    thread.stack = reader.read_still(thread, false);
  }
  Descriptors descriptors(std::nullopt);
  DumpProcess process;
  explain_threads(python, heap, stacks, descriptors, threads, process);
}

void walk_waits(Image& image, size_t thread, CorruptedMemory& memory) {
  dump_threads(image.runtime, image, thread, memory);
}

void read_locals(const Runtime& runtime, const SeenThread& thread, Memory& memory) {
  PythonProcess python(runtime, memory);
  Heap heap(runtime.layout, memory);
  Stacks stacks;
  StackReader(python, heap, stacks).read_still(thread, true);
}

void walk_locals(Image& image, size_t thread, CorruptedMemory& memory) {
  read_locals(image.runtime, image.threads[thread], memory);
}

void walk_task_dump(Image& image, size_t /*thread*/, CorruptedMemory& memory) {
  PythonProcess python(image.runtime, memory);
  python.threads().refresh(tids_of(image));
  Dump dump;
  DumpProcess process;
  add_wanted_tasks(python, memory, image.threads, {.locals = true, .tasks = true}, dump, process);
}

// The target publishes its own offsets, so the other walkers must also survive what is found here.
void walk_runtime(Image& image, size_t thread, CorruptedMemory& memory) {
  // The other files are read in the same way, and would take nearly all edits.
  std::vector<Mapping> mappings = image.memory.mappings();
  std::erase_if(mappings, [&](const Mapping& each) { return each.path != image.runtime.binary; });
  std::optional<Runtime> runtime;
  try {
    runtime = RuntimeLocator().locate(mappings, memory, false);
  } catch (const Error&) {
    return;
  }
  memory.end_trace();
  if (!runtime) return;
  PythonProcess python(*runtime, memory);
  python.threads().refresh(tids_of(image));
  python.threads().find_active();
  sample_stacks(*runtime, image.threads[thread], memory, false);
  read_locals(*runtime, image.threads[thread], memory);
  dump_threads(*runtime, image, thread, memory);
  read_tasks(*runtime, image, memory);
}

constexpr std::array kWalkers{
    Walker{"threads", walk_threads},
    Walker{"exact", walk_exact},
    Walker{"peek", walk_peek},
    Walker{"bpf", walk_bpf},
    Walker{"tasks", walk_tasks, false},
    Walker{"native", walk_native},
    Walker{"waits", walk_waits},
    Walker{"locals", walk_locals},
    Walker{"task-dump", walk_task_dump, false},
    Walker{"runtime", walk_runtime},
};

}  // namespace

std::span<const Walker> all_walkers() { return kWalkers; }

}  // namespace truestack
