#pragma once

// A host is a program that has started us to record it, through src/capi/sampler.cpp. Our
// standard input is then a socket to it. It shuts its end to stop the recording.

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "app/recording/cell_filter.h"
#include "model/sink.h"

namespace truestack {

struct HostOptions {
  bool is_hosted = false;
  std::vector<std::string> own_files;  // a sample in these is the profiler's own time
  std::vector<std::string> wrappers;   // their frames only lead on to the user's code
  CellOptions cell;
  std::string width;  // of the summary; empty for no limit
};

// Gets the right to read the host, if we lack it.
void greet_host(pid_t pid);

// Has it load the agent from beside this folder. False if that doesn't run there.
bool ask_host_for_agent(const std::string& folder);

// After those two: turns its request to stop into SIGTERM.
void listen_to_host(pid_t pid);

// Keeps the profiler out of its own recording's samples and books, and for a cell all that is not
// its work. Tells the host when the recording has begun.
class HostFilter final : public ForwardingSink {
 public:
  HostFilter(const HostOptions& options, pid_t pid, Profile& profile, Sink& next);

  void add_sample(const Sample& sample) override;
  void add_heap(const HeapChange& change) override;
  void add_loss(const Loss& loss) override;
  void flush() override;

 private:
  struct Cleaned {
    StackId stack{};
    bool is_own = false;
  };

  const Cleaned& clean(StackId stack);
  void clean_next_stack();
  void leave_out(const Sample& sample);

  Stacks& stacks_;
  Info& info_;
  uint64_t left_out_cpu_ns_ = 0;  // that is still to be taken from the kernel's figure
  std::vector<StringId> own_files_;
  std::vector<StringId> wrappers_;
  std::vector<Cleaned> cleaned_ = std::vector<Cleaned>(1);  // by StackId
  std::optional<CellFilter> cell_;
  std::string title_;
  std::set<ThreadId> outside_cell_;  // those whose last sample was left out
  bool has_started_ = false;
};

}  // namespace truestack
