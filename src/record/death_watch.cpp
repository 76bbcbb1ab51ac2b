#include "record/death_watch.h"

#include "base/quantity.h"
#include "os/process/proc.h"

namespace truestack {

void DeathWatch::add_sample(const Sample& sample) {
  const Thread& thread = profile_.threads[sample.thread];
  const auto process = processes_.find(static_cast<pid_t>(profile_.processes[thread.process].pid));
  if (process != processes_.end() && !sample.state.is(StateBit::TaskTime)) {
    const Seen seen{sample.time_ns + sample.duration_ns, sample.stack};
    Watched& watched = process->second;
    if (index_of(sample.thread) >= last_waits_.size()) last_waits_.resize(profile_.threads.size());
    StackId& last_wait = last_waits_[index_of(sample.thread)];
    if (!sample.state.is(StateBit::OnCpu)) last_wait = sample.stack;
    // The signal wakes every waiting thread, to die.
    if (sample.stack != last_wait) watched.running = std::max(watched.running, seen);
    if (thread.is_main) watched.main = std::max(watched.main, seen);
    watched.any = std::max(watched.any, seen);
  }
  ForwardingSink::add_sample(sample);
}

// A thread that ran until the end is the likeliest to have brought it about.
StackId DeathWatch::last_seen(const Watched& watched) const {
  const int64_t lately_ns = 30 * kMillisecond + 2 * profile_.info.period_ns.value_or(0);
  if (watched.running.stack != StackId::None &&
      watched.running.time_ns + lately_ns >= watched.any.time_ns)
    return watched.running.stack;
  return watched.main.stack != StackId::None ? watched.main.stack : watched.any.stack;
}

void DeathWatch::watch(pid_t pid) {
  const std::string command = command_line(pid);
  if (!exits_.watch(pid) && pid != launched_) return;
  Watched& watched = processes_[pid];
  watched.death.pid = pid;
  if (!command.empty()) watched.death.command = command;
}

void DeathWatch::note_new_program(pid_t pid) {
  const auto process = processes_.find(pid);
  if (process == processes_.end() || process->second.has_exited) return;
  process->second = {.death = {pid}};
  if (pid != launched_) processes_.erase(process);
}

void DeathWatch::look() {
  for (const ExitWatch::Exit& exit : exits_.take_exits()) note_exit(exit.pid, exit.signal);
}

void DeathWatch::note_exit(pid_t pid, int signal) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return;
  process->second.has_exited = true;
  if (signal != 0) process->second.death.signal = signal;
}

std::vector<Death> DeathWatch::take_deaths(bool is_last) {
  std::vector<Death> deaths;
  std::erase_if(processes_, [&](const auto& entry) {
    const auto& [pid, watched] = entry;
    if (!watched.has_exited || (pid == launched_ && !is_last)) return false;
    if (watched.death.signal != 0)
      deaths.emplace_back(watched.death).last_seen = last_seen(watched);
    return true;
  });
  return deaths;
}

void DeathWatch::renew(ProfileCopier& keep) {
  last_waits_.clear();
  for (auto& [pid, watched] : processes_) {
    for (Seen* each : {&watched.running, &watched.main, &watched.any})
      each->stack = keep(each->stack);
  }
}

}  // namespace truestack
