#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/selection/tally.h"
#include "model/profile.h"

namespace truestack {

// The threads and processes that have samples, largest total first. A process that calls exec
// stays one process, described by its last program. Those that a format doesn't name are left out.
struct Census {
  struct ThreadTotal {
    int64_t pid = 0;
    uint64_t tid = 0;
    StringId name{};
    double total = 0;
    std::vector<ThreadId> members;
  };

  struct ProcessTotal {
    Process process;
    std::optional<uint64_t> peak_resident_bytes;
    double total = 0;
    std::vector<ThreadId> members;
  };

  std::vector<ThreadTotal> threads;
  std::vector<ProcessTotal> processes;
  size_t thread_count = 0;  // without the rows that only hold time from the kernel's accounts
};

Census take_census(const Profile& profile, const std::vector<Tally::Row>& rows,
                   const MemoryHistory& memory);

}  // namespace truestack
