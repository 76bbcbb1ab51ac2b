#pragma once

#include <vector>

#include "dump/options.h"
#include "dump/stack_reader.h"
#include "engines/ticks/stop_policy.h"
#include "os/process/tracer.h"
#include "target/native_stops.h"

namespace truestack {

// Reads the threads of a live process one at a time, by the rules of the pause engine: only a
// thread that is running is stopped, and only if the StopPolicy allows it.
class LiveThreads {
 public:
  LiveThreads(pid_t pid, PythonProcess& python, StackReader& reader, const DumpOptions& options);

  // Leaves out those that have exited meanwhile.
  std::vector<SeenThread> read_all();

  // Whether the thread has been in the same wait ever since it was read.
  bool is_still_waiting(pid_t tid);

 private:
  struct Watched {
    ThreadActivity activity;
    SeenThread seen;
    Wakefulness wakefulness;
    bool is_steady = false;  // it has run for a while without sleeping
  };

  static void look(Watched& thread);
  void tell_policy(const Watched& thread);
  void read(Watched& thread);
  bool read_with_native(Watched& thread);
  bool read_stopped(Watched& thread, bool with_native);
  bool read_resting(Watched& thread, bool with_locals);
  bool holds_gil(const SeenThread& thread);
  void find_gil_waiters();

  pid_t pid_;
  PythonProcess& python_;
  StackReader& reader_;
  const DumpOptions& options_;
  std::vector<Watched> threads_;
  StopPolicy policy_;
  Tracer tracer_;
};

}  // namespace truestack
