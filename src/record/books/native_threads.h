#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>

namespace truestack {

// Says how much of the time that a Python process's samples lack was used by threads that run no
// Python.
class NativeThreads {
 public:
  void note_python(pid_t tid);
  void note_exit(pid_t tid) { python_.erase(tid); }
  void note_sample(int64_t cpu_ns) { explained_ns_ += cpu_ns; }

  // Reads the threads' CPU times; rarely, while there are none. Times are from the start.
  void read(pid_t pid, int64_t time_ns);

  // The part of `cpu_ns` that is theirs, which then counts as explained.
  int64_t take(int64_t cpu_ns);

 private:
  struct Clock {
    int64_t first_ns = 0;
    int64_t last_ns = 0;
  };

  std::set<pid_t> python_;
  std::map<pid_t, Clock> clocks_;
  int64_t ended_ns_ = 0;
  int64_t explained_ns_ = 0;
  int64_t next_search_ns_ = 0;
};

}  // namespace truestack
