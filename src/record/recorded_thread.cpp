#include "record/recorded_thread.h"

#include "os/self/kernel.h"

namespace truestack {

RecordedThread::~RecordedThread() {
  process_.account().native_threads.note_exit(tid_);
  if (ProgramNotes* notes = process_.notes()) notes->note_exit(tid_);
  recording_.naming_cost_ns -= naming_cost_ns_;
}

bool RecordedThread::take(const Reading& reading, int64_t now) {
  if (!reading.bindings.empty() && !std::exchange(has_had_python_state_, true))
    process_.account().native_threads.note_python(tid_);
  if (system_name_ != reading.system_name) system_name_ = reading.system_name;
  std::optional<Observation> observation = process_.describe(reading);
  if (!observation) return false;
  observation_ = std::move(*observation);

  if (!reading.bindings.empty()) states_.clear();
  for (const Binding& binding : reading.bindings) states_.push_back(binding.state);
  was_read_since_naming_ = true;
  if (!std::exchange(has_reading_, true)) first_read_ns_ = now;
  if (!row_) row_ = process_.add_thread_row(tid_);
  if (ProgramNotes* notes = process_.notes())
    notes->note_reading(tid_, reading, observation_.stack, observation_.sample.wait, now);
  if (is_name_stale(now)) look_for_name();
  return true;
}

void RecordedThread::count(uint64_t ticks, int64_t time_ns, Counted counted) {
  write(ticks, ticks, time_ns, counted);
}

void RecordedThread::weigh(uint64_t ticks, int64_t time_ns, Counted counted) {
  const bool is_on_cpu = counted == Counted::OnCpu || observation_.sample.state.is(StateBit::OnCpu);
  const uint64_t late = is_on_cpu ? recording_.books.written_already(process_.account(), ticks) : 0;
  write(1, ticks - late, time_ns + static_cast<int64_t>(late) * recording_.options.period_ns,
        counted);
}

// Nothing is written until the command is known to run Python. The books then supply that time.
void RecordedThread::weigh_frameless(uint64_t ticks, int64_t time_ns) {
  if (ticks == 0 || !recording_.has_read_python) return;
  if (!row_) {
    row_ = process_.add_thread_row(tid_);
    if (system_name_.empty()) system_name_ = thread_.activity.name();
    const bool is_main = tid_ == process_.target().pid() && process_.account().runs_python();
    recording_.interner.name_thread(row_, is_main ? "MainThread" : system_name_);
  }
  const Unexplained cause = cause_of_no_frame();
  const uint64_t late = recording_.books.written_already(process_.account(), ticks);
  time_ns += static_cast<int64_t>(late) * recording_.options.period_ns;
  ++*recording_.quality.observations;
  recording_.books.note_sample(process_.account(), ticks - late, time_ns, cause);
  recording_.interner.write_marker(
      {.time_ns = time_ns, .weight = static_cast<double>(ticks - late)}, row_, marker_of(cause));
}

// A thread of Python's has no state in its first and last moments, so one look doesn't tell.
Unexplained RecordedThread::cause_of_no_frame() {
  const bool is_first = !std::exchange(was_seen_frameless_, true);
  const bool may_be_pythons = is_first || has_had_python_state_ || !thread_.bindings.empty() ||
                              tid_ == process_.target().pid();
  if (may_be_pythons || !process_.account().runs_python()) return Unexplained::NoPythonFrame;
  return recording_.options.native ? Unexplained::Missed : Unexplained::NativeThreads;
}

void RecordedThread::write(uint64_t observations, uint64_t ticks, int64_t time_ns,
                           Counted counted) {
  Quality& quality = recording_.quality;
  *quality.observations += observations;
  if (observation_.is_unsure) *quality.unsure += observations;
  if (observation_.is_truncated) *quality.truncated += observations;

  Sample sample = observation_.sample;
  sample.time_ns = time_ns;
  sample.duration_ns = static_cast<int64_t>(observations - 1) * recording_.options.period_ns;
  sample.count = observations;
  sample.weight = static_cast<double>(ticks);
  if (counted != Counted::AsRead) {
    sample.state.set(StateBit::OnCpu, counted == Counted::OnCpu);
    sample.wait = counted == Counted::OnCpu ? WaitReason::None : WaitReason::Cpu;
  }
  recording_.interner.write(sample, row_, observation_);
  if (sample.state.is(StateBit::OnCpu))
    recording_.books.note_sample(process_.account(), ticks, time_ns);

  // A fatal signal wakes every waiting thread, to die.
  if (!sample.state.is(StateBit::OnCpu)) last_wait_ = observation_.stack;
  recording_.deaths.note_sample(process_.target().pid(), thread_.tid(),
                                time_ns + sample.duration_ns, observation_.stack,
                                observation_.stack != last_wait_);
}

void RecordedThread::lose(uint64_t ticks, int64_t time_ns) {
  if (ticks == 0 || !has_reading_) return;
  *recording_.quality.lost += ticks;
  recording_.interner.write_loss(time_ns, row_, ticks);
}

std::optional<std::string> RecordedThread::python_name() {
  TargetProcess& process = process_.target();
  for (PythonThread state : states_) {
    state.tid = thread_.namespace_tid;
    auto name = process.python()->name_of(state);
    if (!name) continue;
    // Python knows threads by an address, which the next thread gets when this one has exited.
    return open_proc(process.pid(), "task/" + std::to_string(thread_.tid())) ? name : std::nullopt;
  }
  return std::nullopt;
}

void RecordedThread::look_for_name() {
  constexpr int64_t kPauseFactor = 3000;
  constexpr int64_t kShortestPauseNs = 500 * kMillisecond;
  constexpr int64_t kMostEagerNamings = 8;
  was_read_since_naming_ = false;
  const int64_t cpu_before = work_clock_ns();
  const std::optional<std::string> name = python_name();
  const int64_t cost_ns = work_clock_ns() - cpu_before;
  recording_.naming_cost_ns += cost_ns - std::exchange(naming_cost_ns_, cost_ns);
  // A name takes many reads and seldom changes, so all threads share a small budget for checking.
  // A young thread has often yet to get its name, or to choose it.
  // Under gVisor, asking again and again would take the budget of all samples.
  const int64_t now = now_ns();
  const int64_t age_ns = name && is_gvisor() ? 60 * kSecond : now - first_read_ns_;
  next_naming_ns_ =
      now + std::min({std::max(recording_.naming_cost_ns * kPauseFactor, kShortestPauseNs),
                      3 * age_ns, 60 * kSecond});
  // Its next reading may be its last, as it begins a wait that lasts for the rest of its life.
  if (!name && !has_python_name_ && !states_.empty() && eager_namings_++ < kMostEagerNamings)
    next_naming_ns_ = now;
  // A thread leaves threading's registry before it ends, and keeps the name that it had.
  if (!name && has_python_name_) return;
  has_python_name_ = name.has_value();
  const bool is_main = thread_.tid() == process_.target().pid();
  recording_.interner.name_thread(row_, name.value_or(is_main ? "MainThread" : system_name_));
}

}  // namespace truestack
