#pragma once

#include <map>
#include <string>

#include "model/copier.h"
#include "model/sink.h"
#include "os/process/exit_watch.h"

namespace truestack {

struct Death {
  pid_t pid = 0;
  int signal = 0;
  std::string command;
  StackId last_seen{};
};

// Notices the processes that a signal kills, and where each was at its last sample.
class DeathWatch final : public ForwardingSink {
 public:
  DeathWatch(const Profile& profile, Sink& next) : ForwardingSink({&next}), profile_(profile) {}

  void add_sample(const Sample& sample) override;

  void watch(pid_t pid);
  void watch_launched(pid_t pid) { watch(launched_ = pid); }
  void look();

  // After an exec, the process is watched again only if it runs Python again.
  void note_new_program(pid_t pid);

  // Older kernels say nothing about a process that we have collected ourselves.
  void note_exit(pid_t pid, int signal);

  // Call it only when the samples of processes that have ended have all come.
  std::vector<Death> take_deaths(bool is_last);

  void renew(ProfileCopier& keep);

 private:
  struct Seen {
    int64_t time_ns = 0;
    StackId stack{};

    auto operator<=>(const Seen&) const = default;
  };
  struct Watched {
    Death death;
    Seen running, main, any;  // the last of each kind of thread
    bool has_exited = false;
  };

  StackId last_seen(const Watched& watched) const;

  const Profile& profile_;
  pid_t launched_ = 0;
  ExitWatch exits_;
  std::map<pid_t, Watched> processes_;
  std::vector<StackId> last_waits_;  // by ThreadId
};

}  // namespace truestack
