#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "native/code/code_library.h"

namespace truestack {

struct CodeAddress {
  CodeSource* source = nullptr;
  uint64_t address = 0;

  bool operator==(const CodeAddress&) const = default;
};

// The thread that reads symbols and DWARF, so that the sampler never waits for them.
class NamingWorker {
 public:
  struct Job {
    CodeAddress code;
    uint64_t function_start = 0;
    std::vector<NativeName> names;  // the answer; empty if the lookup failed
  };

  // The thread shares the library, because it is left behind if it is stuck at the end.
  explicit NamingWorker(std::shared_ptr<CodeLibrary> library);
  NamingWorker(const NamingWorker&) = delete;
  NamingWorker& operator=(const NamingWorker&) = delete;
  ~NamingWorker();

  // Takes the jobs out of `jobs`.
  void submit(std::vector<Job>& jobs);

  // Those that have been done since the last call.
  std::vector<Job> collect();

 private:
  struct Shared;

  static void work(const std::shared_ptr<Shared>& shared);

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace truestack
