#pragma once

#include <map>
#include <string>

#include "model/stacks.h"
#include "os/process/exit_watch.h"
#include "record/ids/held.h"

namespace truestack {

class Interner;

struct Death {
  pid_t pid = 0;
  int signal = 0;
  std::string command;
  StackId last_seen{};  // only for at once: a rolling recording renumbers its stacks
};

// Notices the processes that a signal kills, and where each was at its last sample.
class DeathWatch {
 public:
  explicit DeathWatch(int64_t period_ns) : period_ns_(period_ns) {}

  void note_sample(pid_t pid, pid_t tid, int64_t time_ns, const Held<StackId>& stack,
                   bool is_running);

  void watch(pid_t pid);
  void watch_launched(pid_t pid) { watch(launched_ = pid); }
  void look();

  // After an exec, the process is watched again only if it runs Python again.
  void note_new_program(pid_t pid);

  // Older kernels say nothing about a process that we have collected ourselves.
  void note_exit(pid_t pid, int signal);

  // Call it only when the samples of processes that have ended have all come.
  std::vector<Death> take_deaths(const Interner& interner, bool is_last);

 private:
  struct Seen {
    int64_t time_ns = 0;
    Held<StackId> stack;
  };
  struct Watched {
    Death death;
    Seen running, main, any;  // the last of each kind of thread
    bool has_exited = false;
  };

  const Held<StackId>& last_seen(const Watched& watched) const;

  int64_t period_ns_;
  pid_t launched_ = 0;
  ExitWatch exits_;
  std::map<pid_t, Watched> processes_;
};

}  // namespace truestack
