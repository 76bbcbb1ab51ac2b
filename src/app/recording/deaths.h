#pragma once

// A shell says when a command is killed. Under truestack the shell doesn't see that, so we say it.

#include <optional>
#include <string>

#include "app/listener.h"
#include "model/profile.h"
#include "os/process/child.h"
#include "record/death_watch.h"

namespace truestack {

// `last_seen` may be empty. Nothing for a signal that is an everyday way to end such a process.
std::optional<std::string> describe_death(int64_t pid, int signal, const std::string& command,
                                          const std::string& last_seen, bool is_launched);

// Adds to the profile's deaths, the command's first. Of others it names a few for each signal.
void add_death(Info& info, std::optional<std::string> sentence, int signal, bool is_launched);

// What there is to say about the processes of a recording.
class Obituaries {
 public:
  // `child` is null unless the command was launched.
  Obituaries(Profile& profile, const Child* child) : profile_(profile), child_(child) {}

  std::optional<std::string> describe(const Death& death);
  void add(const Death& death) {
    add_death(profile_.info, describe(death), death.signal, is_launched(death));
  }

  // Call it once the command has ended, which may be long after the recording did.
  void tell(const Tell& remark) const;

 private:
  bool is_launched(const Death& death) const {
    return child_ != nullptr && death.pid == child_->pid();
  }

  Profile& profile_;
  const Child* child_;
  bool has_described_child_ = false;
};

}  // namespace truestack
