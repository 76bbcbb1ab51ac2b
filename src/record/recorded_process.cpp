#include "record/recorded_process.h"

#include <sys/syscall.h>

#include "cpython/objects/line_cache.h"
#include "os/memory/residence.h"
#include "record/recorded_thread.h"
#include "source/cell_files.h"
#include "source/keeper.h"
#include "target/process_label.h"

namespace truestack {
namespace {

constexpr int64_t kMemoryEveryNs = 20 * kMillisecond;
constexpr int64_t kMemoryPerProcessNs = 15 * kMillisecond;
constexpr int64_t kTitleEveryNs = 10 * kSecond;
constexpr size_t kNamesPerFlush = 32;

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

RecordedProcess::RecordedProcess(Recording& recording, TargetProcess& process)
    : recording_(recording),
      process_(process),
      account_(recording.books.open(process.pid())),
      statm_(process.pid(), "statm") {
  recording.deaths.note_new_program(process.pid());
}

RecordedProcess::~RecordedProcess() {
  if (account_->runs_python()) --recording_.python_processes;
  recording_.interner.cells()->dismiss(process_.pid(), runtime_.get());
  if (recording_.options.source)
    recording_.options.source->dismiss(process_.pid(), process_.program().identity());
}

std::unique_ptr<ThreadSink> RecordedProcess::add_thread(const TargetThread& thread) {
  return std::make_unique<RecordedThread>(recording_, *this, thread);
}

void RecordedProcess::start_python() {
  const pid_t pid = process_.pid();
  PythonProcess& python = *process_.python();
  if (recording_.options.tasks) {
    tasks_.emplace(recording_, python, process_.program().memory(), [this](pid_t namespace_tid) {
      const TargetThread* thread = process_.find_thread(namespace_tid);
      return thread == nullptr ? Held<ThreadId>() : RecordedThread::of(*thread).row();
    });
  }
  recording_.has_read_python = true;
  if (!account_->runs_python()) ++recording_.python_processes;
  account_->python_version = python.runtime().version.text();
  is_described_ = false;
  if (recording_.options.memory) share_notes();
  if (account_->row) row();
  recording_.deaths.watch(pid);
  runtime_ = std::make_shared<Runtime>(python.runtime());
  const std::shared_ptr<CellLabels>& cells = recording_.interner.cells();
  cells->admit(pid, runtime_);
  if (!recording_.options.source) return;
  recording_.options.source->admit(pid, process_.program().identity(),
                                   [pid, cells, runtime = runtime_](const std::string& name) {
                                     if (is_cell_label(name)) return cells->text_of(name);
                                     ProcessMemory memory(pid);
                                     return read_line_cache(*runtime, memory, name);
                                   });
}

void RecordedProcess::share_notes() {
  origins_.reset();
  notes_ = recording_.notes.of(process_.pid(), process_.program().identity());
  if (!account_->row) account_->row = notes_->process;
  notes_->process = row();
  notes_->label = label_of_process(process_.pid(), account_->command);
  for (const auto& [tid, thread] : process_.threads()) {
    if (const auto& known = RecordedThread::of(*thread).row()) notes_->follow_thread(tid, known);
  }
}

Held<ThreadId> RecordedProcess::add_thread_row(pid_t tid) {
  return notes_ ? notes_->follow_thread(tid) : recording_.interner.add_thread(row(), tid);
}

const Held<ProcessId>& RecordedProcess::row() {
  if (std::exchange(is_described_, true)) return account_->row;
  // The account has what was known earlier, in case the process is gone by now.
  Program::Origin origin = process_.program().origin();
  if (origin.parent_pid != 0) account_->parent_pid = origin.parent_pid;
  if (!origin.command.empty()) account_->command = std::move(origin.command);
  recording_.interner.describe_process(recording_.books.row_of(*account_),
                                       {account_->parent_pid, account_->command},
                                       account_->python_version);
  return account_->row;
}

void RecordedProcess::read_memory(int64_t now, int64_t time_ns) {
  if (process_.python() == nullptr || now < next_memory_ns_ || !std::exchange(has_run_, false))
    return;
  next_memory_ns_ =
      now + std::clamp(recording_.python_processes * kMemoryPerProcessNs, kMemoryEveryNs, kSecond);
  if (is_described_ && now >= next_title_ns_) look_for_title(now);
  std::string_view pages = statm_.read().value_or("");
  take_number(pages);  // the virtual size
  const uint64_t bytes = take_number(pages) * system_page_bytes();
  if (bytes != 0 && std::exchange(resident_bytes_, bytes) != bytes)
    recording_.interner.write_memory(time_ns, row(), bytes);
}

void RecordedProcess::add_growth(pid_t tid, const Reading& reading, uint64_t bytes, int64_t now) {
  if (!notes_ || recording_.start_ns == 0) return;
  if (!origins_) origins_.emplace(recording_, process_.program(), process_.pid(), *notes_);
  recording_.heap.touch(origins_->of_reading(tid, reading, now), bytes, now - recording_.start_ns);
}

// A worker often sets its title just after its first sample, so a young one is asked more often.
void RecordedProcess::look_for_title(int64_t now) {
  next_title_ns_ = now + std::min(now - first_seen_ns_, kTitleEveryNs);
  const std::string command = command_line(process_.live_tid());
  // After an exec, that would be another program's.
  if (command.empty() || command == account_->command || !process_.program().is_intact()) return;
  account_->command = command;
  recording_.interner.describe_process(account_->row, {account_->parent_pid, command},
                                       account_->python_version);
}

// Names can change, so each flush looks at some again, and the last one at all.
void RecordedProcess::flush(bool is_last) {
  const int64_t now = now_ns();
  if (is_described_ && (is_last || now >= next_title_ns_)) look_for_title(now);
  size_t named = 0;
  for (const auto& [tid, each] : process_.threads()) {
    RecordedThread& thread = RecordedThread::of(*each);
    if (is_last ? thread.has_reading() : thread.is_name_stale(now) && named++ < kNamesPerFlush)
      thread.look_for_name();
  }
}

// Null if the thread runs Python code that the reading lacks, as it does until its thread state has
// been found.
std::shared_ptr<MergedStack> RecordedProcess::merge(const Reading& reading,
                                                    const Held<StackId>& python_stack) {
  std::vector<MergeStep> steps =
      process_.program().native()->merge(reading.capture, reading.stacks);
  const auto is_evaluator = [](const MergeStep& step) { return step && step->is_evaluator; };
  if (!python_stack && std::ranges::any_of(steps, is_evaluator)) return nullptr;
  CodeSource& kernel = recording_.interner.namer()->library().kernel();
  for (size_t i = reading.capture.kernel.size(); i-- > 0;) {
    const bool is_return = i != 0;
    steps.emplace_back(NativeFrame{&kernel, reading.capture.kernel[i] - (is_return ? 1 : 0)});
  }
  return std::make_shared<MergedStack>(
      MergedStack{python_stack, std::move(steps), reading.capture.ends_in_interrupt});
}

// A thread that has entered a subinterpreter gets one stack, with the older interpreter outside.
std::optional<Observation> RecordedProcess::describe(const Reading& reading) {
  PythonProcess& python = *process_.python();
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
    observation.stack =
        recording_.interner.push(observation.stack, stack, in_gc.value_or(false), new_code_);
    observation.is_unsure = stack.is_unsure;
    observation.is_truncated = observation.is_truncated || stack.is_truncated;
  }
  recording_.ask_for_source(process_.pid(), new_code_);
  if (!observation.stack) {
    sample.state.set(StateBit::InGc, false);
    sample.state.set(StateBit::HandlesException, false);
  }
  if (process_.program().native() != nullptr && !observation.is_unsure)
    observation.merged = merge(reading, observation.stack);
  if (!observation.stack && !observation.merged) return std::nullopt;

  // A holder blocks on the GIL's own mutex too, for a moment, as it lets go.
  const bool waits_for_gil = wants_gil && !holds_gil && state != RunState::Stopped;
  sample.state.set(StateBit::OnCpu, state == RunState::Running);
  sample.state.set(StateBit::HoldsGil, holds_gil);
  sample.state.set(StateBit::WaitsForGil, waits_for_gil);
  sample.wait = waits_for_gil && state == RunState::Sleeping ? WaitReason::Gil
                                                             : wait_reason(state, reading.call);
  loops_.annotate(observation, reading, python.modules(), tasks());
  if (!tasks_ && loops_.take_news_of_greenlets()) {
    recording_.warn_once(
        {"this program has greenlets, and only those that were running were "
         "recorded. {} adds the others.",
         setting("tasks")});
  }
  return observation;
}

}  // namespace truestack
