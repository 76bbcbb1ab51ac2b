#include "record/recorded_thread.h"

namespace truestack {

bool RecordedThread::take(const Reading& reading, int64_t now) {
  std::optional<Observation> observation = process_.describe(reading);
  if (!observation) return false;
  observation_ = std::move(*observation);

  if (!reading.bindings.empty()) states_.clear();
  for (const Binding& binding : reading.bindings) states_.push_back(binding.state);
  if (system_name_ != reading.system_name) system_name_ = reading.system_name;
  was_read_since_naming_ = true;
  if (!row_) {
    naming_.restart(now);
    row_ = recording_.interner.add_thread(process_.row(), thread_.tid());
  }
  if (naming_.take(now)) look_for_name();
  return true;
}

void RecordedThread::count(uint64_t ticks, int64_t time_ns, Counted counted) {
  write(ticks, ticks, time_ns, counted);
}

void RecordedThread::weigh(uint64_t ticks, int64_t time_ns, Counted counted) {
  write(1, ticks, time_ns, counted);
}

void RecordedThread::weigh_frameless(uint64_t ticks, int64_t time_ns) { lose(ticks, time_ns); }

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
  if (counted == Counted::WaitingForCpu) sample.wait = WaitReason::Cpu;
  if (counted == Counted::OnCpu) {
    sample.state.set(StateBit::OnCpu, true);
    sample.wait = WaitReason::None;
  }
  recording_.interner.write(sample, row_, observation_);

  // A fatal signal wakes every waiting thread, to die.
  if (!sample.state.is(StateBit::OnCpu)) last_wait_ = observation_.stack;
  recording_.deaths.note_sample(process_.target().pid(), thread_.tid(),
                                time_ns + sample.duration_ns, observation_.stack,
                                observation_.stack != last_wait_);
}

void RecordedThread::lose(uint64_t ticks, int64_t time_ns) {
  if (ticks == 0 || !row_) return;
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
  was_read_since_naming_ = false;
  const std::optional<std::string> name = python_name();
  // A thread leaves threading's registry before it ends, and keeps the name that it had.
  if (!name && has_python_name_) return;
  has_python_name_ = name.has_value();
  const bool is_main = thread_.tid() == process_.target().pid();
  recording_.interner.name_thread(row_, name.value_or(is_main ? "MainThread" : system_name_));
}

}  // namespace truestack
