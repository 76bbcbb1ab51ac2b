#pragma once

#include <map>

#include "model/dump.h"

namespace truestack {

// Finds any thread of a dump by its tid. A pid gives the main thread of that process.
class DumpIndex {
 public:
  struct Entry {
    const DumpThread* thread = nullptr;
    const DumpProcess* process = nullptr;  // null for a program that is not Python
    int64_t pid = 0;
  };

  explicit DumpIndex(const Dump& dump) {
    for (const DumpProcess& process : dump.processes) {
      for (const DumpThread& thread : process.threads)
        entries_[thread.tid] = {&thread, &process, process.pid};
    }
    for (const SkippedProcess& each : dump.skipped) {
      if (each.thread) entries_[each.pid] = {&*each.thread, nullptr, each.pid};
    }
  }

  bool has(int64_t tid) const { return entries_.contains(tid); }
  const Entry& operator[](int64_t tid) const { return entries_.at(tid); }
  const DumpThread& thread(int64_t tid) const { return *entries_.at(tid).thread; }

  // That the thread waits for, or null.
  const WorkerPool* pool_of(int64_t tid) const {
    const auto& [thread, process, pid] = entries_.at(tid);
    return thread->wait && thread->wait->pool ? &process->pools[*thread->wait->pool] : nullptr;
  }

 private:
  std::map<int64_t, Entry> entries_;
};

}  // namespace truestack
