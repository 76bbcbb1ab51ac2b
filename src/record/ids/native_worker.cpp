#include "record/ids/native_worker.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "os/self/quiet_thread.h"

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
  thread_ = start_quiet_thread([shared = shared_] { work(shared); });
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
