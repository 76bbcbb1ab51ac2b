#pragma once

#include <set>
#include <vector>

#include "dump/agreement.h"
#include "dump/options.h"
#include "dump/stack_reader.h"
#include "target/process.h"

namespace truestack {

// All but its stack.
SeenThread glance_at(TargetThread& thread);

// Reads the threads of a live Python process one at a time. Unlike a sample, a dump may try again
// for a better reading: nothing is counted, so nothing is favoured.
class LiveThreads {
 public:
  static constexpr int64_t kPatienceNs = 100 * kMillisecond;  // with a thread that is slow to stop

  LiveThreads(TargetProcess& process, Tracer& tracer, StackReader& reader,
              const DumpOptions& options)
      : process_(process), tracer_(tracer), reader_(reader), options_(options) {}

  // Leaves out those that have exited meanwhile.
  std::vector<SeenThread> read_all();

  // Whether the thread has been in the same wait ever since it was read.
  bool is_still_waiting(const SeenThread& seen);

 private:
  enum class Worth : uint8_t { Nothing, Unsure, Agreed, LacksNative, Whole };

  struct Attempt {
    bool stops = false;
    bool visits = false;  // the thread's CPU
    bool with_locals = false;
  };

  SeenThread read(TargetThread& thread);
  Worth try_reading(TargetThread& thread, Attempt attempt, Agreement& peeks, SeenThread& seen);
  const ThreadReader::Result& read_once(TargetThread& thread, ThreadReader::Request request);
  void add_locals_of_running(TargetThread& thread, SeenStack& stack);
  void find_gil_waiters(std::vector<SeenThread>& threads);

  TargetProcess& process_;
  Tracer& tracer_;
  StackReader& reader_;
  const DumpOptions& options_;
  std::set<pid_t> outdated_;  // whose best reading was not their last
};

}  // namespace truestack
