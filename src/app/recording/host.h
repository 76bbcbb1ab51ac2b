#pragma once

// A host is a program that has started us to record it, through src/capi/sampler.cpp. Our
// standard input is then a socket to it. It shuts its end to stop the recording.

#include <sys/types.h>

#include <string>
#include <vector>

#include "model/sink.h"

namespace truestack {

struct HostOptions {
  bool is_hosted = false;
  std::vector<std::string> own_files;  // a sample in these is the profiler's own time
  std::vector<std::string> wrappers;   // their frames only lead on to the user's code
};

// Gets the right to read the host, if we lack it.
void greet_host(pid_t pid);

// Has it load the agent from beside this folder. False if that doesn't run there.
bool ask_host_for_agent(const std::string& folder);

// After those two: turns its request to stop into SIGTERM.
void listen_to_host(pid_t pid);

// Keeps the profiler out of its own recording's samples and books, and tells the host when that has
// begun.
class HostFilter final : public ForwardingSink {
 public:
  HostFilter(const HostOptions& options, Profile& profile, Sink& next);

  void add_sample(const Sample& sample) override;
  void add_heap(const HeapChange& change) override;
  void flush() override;

 private:
  struct Cleaned {
    StackId stack{};
    bool is_own = false;
  };

  const Cleaned& clean(StackId stack);
  void clean_next_stack();

  Stacks& stacks_;
  Info& info_;
  uint64_t own_cpu_ns_ = 0;  // that is still to be taken from the kernel's figure
  std::vector<StringId> own_files_;
  std::vector<StringId> wrappers_;
  std::vector<Cleaned> cleaned_ = std::vector<Cleaned>(1);  // by StackId
  bool has_started_ = false;
};

}  // namespace truestack
