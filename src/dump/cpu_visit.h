#pragma once

#include <sched.h>

#include "os/process/thread_activity.h"

namespace truestack {

// Moves the calling thread to the CPU that another is running on, for as long as this lives. That
// one then waits for its turn as it does behind any program, and can be read exactly. It gets no
// signal, and none of its calls is cut short.
//
// Nothing happens if we were told to keep off that CPU, or if the thread is a real-time one, which
// would never give way.
class CpuVisit {
 public:
  explicit CpuVisit(ThreadActivity& host);
  CpuVisit(const CpuVisit&) = delete;
  CpuVisit& operator=(const CpuVisit&) = delete;
  ~CpuVisit();

 private:
  cpu_set_t home_{};
  bool has_moved_ = false;
};

}  // namespace truestack
