#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "os/io/descriptor.h"

namespace truestack {

// Learns how processes end that are not our children. From Linux 6.15 the kernel keeps the answer
// for us. Before, it is there only until the process's parent has collected it.
class ExitWatch {
 public:
  struct Exit {
    pid_t pid = 0;
    int signal = 0;  // that killed it; 0 if none did, or if that is not known
  };

  ExitWatch();

  // False if the process is gone, or can't be watched.
  bool watch(pid_t pid);

  // Those since the last call.
  std::vector<Exit> take_exits();

 private:
  Descriptor poller_;
  std::map<pid_t, Descriptor> processes_;
};

}  // namespace truestack
