#pragma once

#include <sys/types.h>

#include <functional>

#include "os/memory/memory.h"

namespace truestack {

// Which pages of a process are in memory. It takes the right to read the process.
class Residence {
 public:
  explicit Residence(pid_t tid);

  // Visits the resident parts of `range`, which has whole pages, in ascending order. False if they
  // can't be told.
  bool visit(Range range, const std::function<void(Range)>& take);

  // As on a kernel before 6.7, where a page that has only been read counts too.
  void read_each_page() { can_scan_ = false; }

 private:
  bool scan(Range range, const std::function<void(Range)>& take);
  bool read_pages(Range range, const std::function<void(Range)>& take) const;

  Descriptor page_map_;
  bool can_scan_ = true;
};

size_t system_page_bytes();

// One for each of the system's pages in `range`, from /proc/PID/pagemap. Empty if that fails.
std::vector<PageState> read_page_states(const Descriptor& page_map, Range range);

}  // namespace truestack
