#include "dump/waits/pool_waits.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/find_last.h"
#include "dump/waits/lock_objects.h"

namespace truestack {
namespace {

constexpr std::string_view kPoolFile = "multiprocessing/pool.py";
constexpr std::string_view kFutureFile = "concurrent/futures/_base.py";
constexpr std::string_view kThreadExecutorFile = "concurrent/futures/thread.py";
constexpr std::string_view kProcessExecutorFile = "concurrent/futures/process.py";

constexpr size_t kMaxWorkers = 4096;
constexpr size_t kMaxJobs = 4096;

}  // namespace

void PoolWaits::refine(const SeenThread& thread, Wait& wait) {
  wait.pool = awaited_pool(thread, wait);
  if (!wait.pool) return;
  const std::string& type = pools_[*wait.pool].type;
  wait.what = wait.kind == WaitKind::Join ? fmt::format("a {} to finish its jobs", type)
                                          : fmt::format("a result from a {}", type);
}

std::optional<size_t> PoolWaits::awaited_pool(const SeenThread& thread, Wait& wait) {
  const auto known = [&](const auto& pools, auto key) -> std::optional<size_t> {
    find_executors();
    return pools.contains(key) ? std::optional(pools.at(key)) : std::nullopt;
  };
  if (wait.kind == WaitKind::Future) {
    const Address future{wait.address};
    const auto pool = known(by_future_, future);
    if (runners_.contains(future))
      wait.holder = Holder{.tid = runners_[future], .is_certain = true};
    return pool;
  }
  if (wait.kind != WaitKind::Join && wait.kind != WaitKind::Event &&
      wait.kind != WaitKind::Condition)
    return std::nullopt;

  // Only the caller of threading counts: a forked worker has its parent's frames further out.
  const FramePlace* caller = find_last(thread.stack.places, [&](const FramePlace& place) {
    return !is_in(stacks_, place.id, "threading.py");
  });
  if (caller == nullptr) return std::nullopt;
  const auto local = [&](std::string_view name) {
    return FrameValues(heap_, caller->frame).scope().variable(name);
  };
  if (is_in(stacks_, caller->id, kPoolFile)) {
    const Address self = local("self");
    const Address pool = heap_.is_instance(self, "Pool") ? self : heap_.attribute(self, "_pool");
    if (heap_.is_instance(pool, "Pool")) return multiprocessing_pool(pool);
  } else if (is_in(stacks_, caller->id, kFutureFile)) {
    return pool_of_all(local(method_of(stacks_, caller->id) == "wait" ? "not_done" : "pending"));
  } else if (wait.holder && (is_in(stacks_, caller->id, kThreadExecutorFile) ||
                             is_in(stacks_, caller->id, kProcessExecutorFile))) {
    return known(by_thread_, wait.holder->tid);
  }
  return std::nullopt;
}

Address PoolWaits::variable(const SeenThread& thread, std::string_view file,
                            std::string_view method, std::string_view name) {
  const FramePlace* call = find_call(stacks_, thread.stack, file, method);
  return call == nullptr ? Address::Null : FrameValues(heap_, call->frame).scope().variable(name);
}

int64_t PoolWaits::pid_of(Address process) {
  const Address pid = heap_.attribute(heap_.attribute(process, "_popen"), "pid");
  return static_cast<int64_t>(heap_.objects().unsigned_int(pid).value_or(0));
}

size_t PoolWaits::multiprocessing_pool(Address object) {
  const auto [known, is_new] = by_object_.try_emplace(object, pools_.size());
  if (!is_new) return known->second;
  const bool has_threads = heap_.is_instance(object, "ThreadPool");
  WorkerPool pool{.type = has_threads ? "multiprocessing ThreadPool" : "multiprocessing Pool",
                  .has_processes = !has_threads,
                  .is_full = true};
  for (const Address worker :
       heap_.objects().sequence_items(heap_.attribute(object, "_pool"), kMaxWorkers)) {
    if (const int64_t pid = pid_of(worker)) pool.workers.push_back(pid);
  }
  const Address jobs = heap_.attribute(object, "_inqueue");
  const Address results = heap_.attribute(object, "_cache");
  for (const SeenThread& thread : threads_) {
    if (jobs == Address::Null || results == Address::Null) break;
    if (has_threads && variable(thread, kPoolFile, "worker", "inqueue") == jobs)
      pool.workers.push_back(thread.tid);
    for (const char* helper : {"_handle_workers", "_handle_tasks", "_handle_results"}) {
      if (variable(thread, kPoolFile, helper, "cache") == results)
        pool.helpers.push_back(thread.tid);
    }
  }
  // A Thread deletes its arguments when its function has ended.
  const Address collector = heap_.attribute(object, "_result_handler");
  if (heap_.is_instance(collector, "Thread") &&
      heap_.attribute(collector, "_args") == Address::Null)
    pool.fault = WorkerPool::Fault::NoCollector;
  if (heap_.text(heap_.attribute(object, "_state")) == "TERMINATE")
    pool.fault = WorkerPool::Fault::Terminated;
  pools_.push_back(std::move(pool));
  return known->second;
}

// A Future doesn't know its executor, so we start from the executors' own threads.
void PoolWaits::find_executors() {
  if (std::exchange(has_executors_, true)) return;
  for (const SeenThread& thread : threads_) {
    if (const auto* call = find_call(stacks_, thread.stack, kThreadExecutorFile, "_worker"))
      add_thread_worker(thread, *call);
    // A worker that the manager has forked is no manager.
    if (find_call(stacks_, thread.stack, kProcessExecutorFile, "_process_worker") != nullptr)
      continue;
    const Address manager = variable(thread, kProcessExecutorFile, "run", "self");
    const auto part = [&](std::string_view name) {
      return manager != Address::Null  // it is a function in 3.8
                 ? heap_.attribute(manager, name)
                 : variable(thread, kProcessExecutorFile, "_queue_management_worker", name);
    };
    if (const Address processes = part("processes"); processes != Address::Null)
      add_process_executor(thread.tid, processes, part("pending_work_items"));
  }
}

void PoolWaits::add_thread_worker(const SeenThread& thread, const FramePlace& call) {
  const Scope scope = FrameValues(heap_, call.frame).scope();
  const Address queue = scope.variable("work_queue");
  const auto [known, is_new] = by_object_.try_emplace(queue, pools_.size());
  const size_t index = known->second;
  if (is_new) {
    pools_.push_back({.type = "ThreadPoolExecutor"});
    add_queued_futures(queue, index);
  }
  WorkerPool& pool = pools_[index];
  pool.workers.push_back(thread.tid);
  // A weak reference starts with its object.
  const Address executor =
      heap_.field(scope.variable("executor_reference"), heap_.layout().object_body);
  pool.is_full = heap_.objects().unsigned_int(heap_.attribute(executor, "_max_workers")) ==
                 pool.workers.size();
  by_thread_[thread.tid] = index;
  // While it has a job, it calls that work item's `run`.
  if (&call == &thread.stack.places.back()) return;
  const Address item = FrameValues(heap_, std::next(&call)->frame).scope().variable("self");
  const Address future = heap_.attribute(item, "future");
  if (future == Address::Null) return;
  by_future_[future] = index;
  runners_[future] = thread.tid;
}

void PoolWaits::add_queued_futures(Address queue, size_t pool) {
  for (const Address item : items_of_simple_queue(heap_, queue, kMaxJobs)) {
    if (heap_.type_name(item) == "_WorkItem") by_future_[heap_.attribute(item, "future")] = pool;
  }
}

void PoolWaits::add_process_executor(pid_t manager, Address processes, Address items) {
  const size_t index = by_thread_[manager] = pools_.size();
  WorkerPool& pool =
      pools_.emplace_back(WorkerPool{.type = "ProcessPoolExecutor", .has_processes = true});
  for (const DictItem& worker : heap_.objects().dict_items(processes, kMaxWorkers)) {
    if (const int64_t pid = pid_of(worker.value)) pool.workers.push_back(pid);
  }
  for (const DictItem& item : heap_.objects().dict_items(items, kMaxJobs))
    by_future_[heap_.attribute(item.value, "future")] = index;
}

// Nothing unless those that are unfinished all have the same. Of very many, only some are known.
std::optional<size_t> PoolWaits::pool_of_all(Address futures) {
  find_executors();
  const std::vector<Address> all = heap_.objects().set_items(futures);
  std::optional<size_t> pool;
  for (const Address future : all) {
    const auto known = by_future_.find(future);
    if (known != by_future_.end()) {
      if (pool.value_or(known->second) != known->second) return std::nullopt;
      pool = known->second;
    } else if (all.size() <= kMaxJobs) {
      const std::string state = heap_.text(heap_.attribute(future, "_state"));
      if (state == "PENDING" || state == "RUNNING") return std::nullopt;
    }
  }
  return pool;
}

}  // namespace truestack
