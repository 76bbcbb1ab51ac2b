#include "sampler/death_watch.h"

#include "os/proc.h"

namespace truestack {

void DeathWatch::add_sample(const Sample& sample) {
  const Thread& thread = profile_.threads[sample.thread];
  const auto process = processes_.find(static_cast<pid_t>(profile_.processes[thread.process].pid));
  if (process != processes_.end() && !sample.state.is(StateBit::TaskTime)) {
    // Every thread is seen until the end. It is likelier that one that ran brought it about, and
    // failing that, the main one says the most.
    const int64_t period_ns = profile_.info.period_ns.value_or(0);
    const bool runs = sample.state.is(StateBit::OnCpu) || sample.state.is(StateBit::HoldsGil);
    const int64_t seen_ns = sample.time_ns + sample.duration_ns + (runs ? 20 * period_ns : 0) +
                            (thread.is_main ? period_ns : 0);
    if (Watched& watched = process->second; seen_ns >= watched.seen_ns) {
      watched.seen_ns = seen_ns;
      watched.death.last_seen = sample.stack;
    }
  }
  ForwardingSink::add_sample(sample);
}

void DeathWatch::watch(pid_t pid) {
  const std::string command = command_line(pid);
  if (!exits_.watch(pid) && pid != launched_) return;
  Watched& watched = processes_[pid];
  watched.death.pid = pid;
  if (!command.empty()) watched.death.command = command;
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
  std::erase_if(processes_, [&](auto& entry) {
    const Watched& watched = entry.second;
    if (!watched.has_exited || (entry.first == launched_ && !is_last)) return false;
    if (watched.death.signal != 0) deaths.push_back(watched.death);
    return true;
  });
  return deaths;
}

void DeathWatch::renew(ProfileCopier& keep) {
  for (auto& [pid, watched] : processes_) watched.death.last_seen = keep(watched.death.last_seen);
}

}  // namespace truestack
