#include "record/ids/interner.h"

#include "os/process/pid_space.h"

namespace truestack {
namespace {

// A few megabytes.
constexpr size_t kRowsBeforeRenewal = 100'000;

// A thread or process counts for many, because all of them are visited at each flush.
size_t count_rows(const Profile& profile) {
  const Stacks& stacks = profile.stacks;
  return stacks.string_count() + stacks.frame_count() + stacks.stack_count() +
         20 * (profile.threads.size() + profile.processes.size());
}

}  // namespace

Interner::Interner(Profile& profile, Sink& sink, const RecordOptions& options)
    : profile_(profile), sink_(sink), with_instructions_(options.opcodes) {
  if (options.native) namer_.emplace(profile, stacks_, options.debuginfod);
}

void Interner::label_if_cell(Code& code) {
  if (auto label = cells_->label_for(code.file())) code.rename_file(std::move(*label));
}

Held<StackId> Interner::push(const Held<StackId>& outer, const ThreadStack& stack, bool in_gc,
                             std::vector<Sighting>& new_code) {
  Stacks& stacks = profile_.stacks;
  StackId id = stacks_[outer];
  visit_shown(
      stack, in_gc,
      [&](const PythonFrame& frame) {
        Code& code = frame.code->code;
        if (!code.is_interned()) label_if_cell(code);
        code.report_sighting(new_code);
        id = stacks.push(
            id, code.intern_frame(stacks, stack.shown_unit(frame), with_instructions_, edition_));
      },
      [&](std::string_view marker) { id = stacks.push(id, stacks.marker(marker)); });
  return stacks_.hold(id);
}

Held<StackId> Interner::push(const Held<StackId>& outer, std::span<const TaskFrame> frames) {
  StackId id = stacks_[outer];
  for (const TaskFrame& frame : frames) {
    if (frame.code != nullptr && !frame.code->is_interned()) label_if_cell(*frame.code);
    id = profile_.stacks.push(id, frame.intern(profile_.stacks, with_instructions_, edition_));
  }
  return stacks_.hold(id);
}

Held<StackId> Interner::push(const Held<StackId>& outer, std::string_view marker) {
  return stacks_.hold(profile_.stacks.push(stacks_[outer], profile_.stacks.marker(marker)));
}

Held<ProcessId> Interner::add_process(pid_t pid, const Program::Origin& origin,
                                      std::string_view version) {
  Held<ProcessId> process =
      processes_.hold(profile_.processes.add({.pid = pid, .pid_space = own_pid_space()}));
  describe_process(process, origin, version);
  return process;
}

void Interner::describe_process(const Held<ProcessId>& process, const Program::Origin& origin,
                                std::string_view version) {
  Process& row = profile_.processes[processes_[process]];
  row.parent_pid = origin.parent_pid;
  row.command = profile_.stacks.intern(origin.command);
  row.python_version = profile_.stacks.intern(version);
}

Held<ThreadId> Interner::add_thread(const Held<ProcessId>& process, pid_t tid) {
  const ProcessId id = processes_[process];
  return threads_.hold(profile_.threads.add(
      {id, static_cast<uint64_t>(tid), StringId::None, tid == profile_.processes[id].pid}));
}

Held<TaskId> Interner::add_task(std::string_view name) {
  return tasks_.hold(profile_.tasks.add({profile_.stacks.intern(name)}));
}

void Interner::name_thread(const Held<ThreadId>& thread, std::string_view name) {
  profile_.threads[threads_[thread]].name = profile_.stacks.intern(name);
}

void Interner::write(Sample sample, const Held<ThreadId>& thread, const Observation& observation) {
  if (!namer_) {
    sample.thread = threads_[thread];
    sample.stack = stacks_[observation.stack];
    write_thread_sample(sample, observation.task);
    return;
  }
  namer_->add(observation.merged ? observation.merged
                                 : std::make_shared<MergedStack>(MergedStack{observation.stack}),
              [this, sample, thread, task = observation.task](StackId stack) mutable {
                sample.thread = threads_[thread];
                sample.stack = stack;
                write_thread_sample(sample, task);
              });
}

// A running task gets a sample too. Whatever frames follow its coroutine stay, native ones too.
void Interner::write_thread_sample(Sample sample, const std::optional<TaskPlace>& task) {
  sink_.add_sample(sample);
  if (!task) return;
  Stacks& stacks = profile_.stacks;
  stacks.unfold(sample.stack, frames_);
  sample.measure = task_measure_;
  sample.task = tasks_[task->task];
  sample.parent_task = tasks_[task->parent_task];
  sample.stack = stacks_[task->parents];
  uint32_t python_frames = 0;
  for (const FrameId frame : frames_) {
    if (stacks[stacks[frame].function].kind == FrameKind::Python) ++python_frames;
    if (python_frames > task->outer_frames) sample.stack = stacks.push(sample.stack, frame);
  }
  sink_.add_sample(sample);
}

void Interner::write(Sample sample, const Held<ThreadId>& thread, const Held<StackId>& stack,
                     const TaskPlace& place) {
  sample.thread = threads_[thread];
  sample.measure = task_measure_;
  sample.stack = stacks_[stack];
  sample.task = tasks_[place.task];
  sample.parent_task = tasks_[place.parent_task];
  sink_.add_sample(sample);
}

void Interner::write_marker(Sample sample, const Held<ThreadId>& thread, std::string_view marker) {
  sample.state.set(StateBit::OnCpu, true);
  write(sample, thread, Observation{.stack = push({}, marker)});
}

void Interner::write_loss(int64_t time_ns, const Held<ThreadId>& thread, uint64_t count) {
  sink_.add_loss({time_ns, threads_[thread], count});
}

void Interner::write_memory(int64_t time_ns, const Held<ProcessId>& process, uint64_t bytes) {
  sink_.add_memory({time_ns, processes_[process], bytes});
}

void Interner::write_heap(HeapChange change, const Held<ThreadId>& thread,
                          const std::shared_ptr<MergedStack>& stack) {
  auto write = [this, change, thread](StackId id) mutable {
    change.thread = threads_[thread];
    change.stack = id;
    sink_.add_heap(change);
  };
  if (namer_)
    namer_->add(stack, write);
  else
    write(stacks_[stack->stack]);
}

void Interner::after_samples(std::function<void()> then) {
  if (namer_)
    namer_->add(std::make_shared<MergedStack>(), [then = std::move(then)](StackId) { then(); });
  else
    then();
}

void Interner::renew_if_grown(const std::function<void(ProfileCopier&)>& on_renewed) {
  if (count_rows(profile_) < kRowsBeforeRenewal + 2 * rows_after_renewal_ || holds_samples())
    return;
  sink_.flush();  // the last chance to see the names of threads that are gone
  const Profile old{.stacks = std::exchange(profile_.stacks, {}),
                    .processes = std::exchange(profile_.processes, {}),
                    .threads = std::exchange(profile_.threads, {}),
                    .tasks = std::exchange(profile_.tasks, {})};
  ProfileCopier keep(old, profile_);
  stacks_.renew(keep);
  processes_.renew(keep);
  threads_.renew(keep);
  tasks_.renew(keep);
  ++edition_;
  if (namer_) namer_->forget_names();
  on_renewed(keep);
  rows_after_renewal_ = count_rows(profile_);
}

}  // namespace truestack
