#include "sampler/native_worker.h"

#include <sched.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>

namespace truestack {

struct NamingWorker::Shared {
  std::shared_ptr<CodeLibrary> library;
  std::mutex mutex;
  std::condition_variable has_news;
  std::deque<Job> waiting;
  std::vector<Job> done;
  bool is_busy = false;
  bool is_ended = false;
};

NamingWorker::NamingWorker(std::shared_ptr<CodeLibrary> library)
    : shared_(std::make_shared<Shared>()) {
  shared_->library = std::move(library);
  // Signals are to end the sampler's sleep.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread(work, shared_);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

NamingWorker::~NamingWorker() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_ended = true;
  const bool is_busy = shared_->is_busy;
  lock.unlock();
  shared_->has_news.notify_one();
  if (is_busy) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void NamingWorker::submit(std::vector<Job>& jobs) {
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->waiting.insert(shared_->waiting.end(), jobs.begin(), jobs.end());
  }
  jobs.clear();
  shared_->has_news.notify_one();
}

std::vector<NamingWorker::Job> NamingWorker::collect() {
  const std::scoped_lock lock(shared_->mutex);
  return std::exchange(shared_->done, {});
}

void NamingWorker::work(const std::shared_ptr<Shared>& shared) {
  // A batch thread preempts no one when it wakes.
  const sched_param priority{};
  sched_setscheduler(0, SCHED_BATCH, &priority);
  std::unique_lock lock(shared->mutex);
  for (;;) {
    shared->has_news.wait(lock, [&] { return shared->is_ended || !shared->waiting.empty(); });
    if (shared->is_ended) return;
    Job job = std::move(shared->waiting.front());
    shared->waiting.pop_front();
    shared->is_busy = true;
    lock.unlock();
    try {
      job.names = job.code.source->names_at(job.code.address, job.function_start);
    } catch (const std::exception&) {
      job.names.clear();  // a damaged file can ask for any amount of memory
    }
    lock.lock();
    shared->is_busy = false;
    shared->done.push_back(std::move(job));
  }
}

}  // namespace truestack
