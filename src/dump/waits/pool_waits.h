#pragma once

// The pools of multiprocessing and concurrent.futures, by the names that their source has had since
// Python 3.8. test_dump_verdicts.py checks them on each version.

#include <map>
#include <span>

#include "cpython/objects/frame_values.h"
#include "dump/seen_thread.h"

namespace truestack {

// Recognises the waits that are for a pool's jobs, and finds that pool's workers.
class PoolWaits {
 public:
  PoolWaits(Heap& heap, const Stacks& stacks, std::span<const SeenThread> threads,
            std::vector<WorkerPool>& pools)
      : heap_(heap), stacks_(stacks), threads_(threads), pools_(pools) {}

  // Leaves any other wait as it is.
  void refine(const SeenThread& thread, Wait& wait);

 private:
  std::optional<size_t> awaited_pool(const SeenThread& thread, Wait& wait);
  Address variable(const SeenThread& thread, std::string_view file, std::string_view method,
                   std::string_view name);

  size_t multiprocessing_pool(Address object);
  int64_t pid_of(Address process);

  void find_executors();
  void add_thread_worker(const SeenThread& thread, const FramePlace& call);
  void add_process_executor(pid_t manager, Address processes, Address items);
  void add_queued_futures(Address queue, size_t pool);
  std::optional<size_t> pool_of_all(Address futures);

  Heap& heap_;
  const Stacks& stacks_;
  std::span<const SeenThread> threads_;
  std::vector<WorkerPool>& pools_;

  std::map<Address, size_t> by_object_;  // a Pool, or the queue of a ThreadPoolExecutor
  bool has_executors_ = false;
  std::map<Address, size_t> by_future_;
  std::map<int64_t, size_t> by_thread_;  // that an executor's shutdown joins
  std::map<Address, pid_t> runners_;     // by future
};

}  // namespace truestack
