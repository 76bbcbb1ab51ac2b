#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "model/numbering.h"
#include "model/profile.h"

namespace truestack {

// For readers: gives each process and thread that a file names its row in the profile.
class ThreadFinder {
 public:
  explicit ThreadFinder(Profile& profile) : profile_(profile) {}

  // 0 stands for "not known".
  ProcessId process(int64_t pid);

  // Threads with no tid are told apart by name.
  ThreadId thread(int64_t pid, uint64_t tid, std::string_view name = {});

 private:
  Profile& profile_;
  std::map<int64_t, ProcessId> processes_;
  Numbering<int64_t, uint64_t, StringId> numbers_;
  std::vector<ThreadId> threads_;
};

// For writers whose format needs a distinct number for each thread or process.
class DistinctNumbers {
 public:
  // `wanted` if it is known (not 0) and still free in `scope`, otherwise a number that is.
  uint64_t claim(uint64_t wanted, uint64_t scope = 0);

 private:
  std::set<std::pair<uint64_t, uint64_t>> taken_;
  uint64_t next_ = 1;
};

// For formats that group threads by pid: processes without one are numbered from 1.
class PidNumbers {
 public:
  uint64_t of(const Profile& profile, ProcessId process);

 private:
  Numbering<ProcessId> unknown_;
};

}  // namespace truestack
