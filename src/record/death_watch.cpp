#include "record/death_watch.h"

#include "base/quantity.h"
#include "os/process/proc.h"
#include "record/ids/interner.h"

namespace truestack {

void DeathWatch::note_sample(pid_t pid, pid_t tid, int64_t time_ns, const Held<StackId>& stack,
                             bool is_running) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return;
  const auto note = [&](Seen& seen) {
    if (time_ns < seen.time_ns) return;
    seen.time_ns = time_ns;
    if (seen.stack != stack) seen.stack = stack;
  };
  Watched& watched = process->second;
  if (is_running) note(watched.running);
  if (tid == pid) note(watched.main);
  note(watched.any);
}

// A thread that ran until the end is the likeliest to have brought it about.
const Held<StackId>& DeathWatch::last_seen(const Watched& watched) const {
  const int64_t lately_ns = 30 * kMillisecond + 2 * period_ns_;
  if (watched.running.stack && watched.running.time_ns + lately_ns >= watched.any.time_ns)
    return watched.running.stack;
  return watched.main.stack ? watched.main.stack : watched.any.stack;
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

std::vector<Death> DeathWatch::take_deaths(const Interner& interner, bool is_last) {
  std::vector<Death> deaths;
  std::erase_if(processes_, [&](const auto& entry) {
    const auto& [pid, watched] = entry;
    if (!watched.has_exited || (pid == launched_ && !is_last)) return false;
    if (watched.death.signal != 0)
      deaths.emplace_back(watched.death).last_seen = interner.id_for_now(last_seen(watched));
    return true;
  });
  return deaths;
}

}  // namespace truestack
