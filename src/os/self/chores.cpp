#include "os/self/chores.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "os/self/quiet_thread.h"

namespace truestack {

struct Chores::Queue {
  void work() {
    std::unique_lock lock(mutex);
    for (;;) {
      has_changed.wait(lock, [&] { return is_finishing || !undone.empty(); });
      if (undone.empty()) return;
      std::function<void()> chore = std::move(undone.front());
      undone.pop_front();
      is_busy = true;
      lock.unlock();
      has_changed.notify_all();
      std::exchange(chore, nullptr)();
      lock.lock();
      is_busy = false;
      if (undone.empty()) has_changed.notify_all();
    }
  }

  size_t most_undone = 0;
  std::mutex mutex;
  std::condition_variable has_changed;
  std::deque<std::function<void()>> undone;
  bool is_busy = false;
  bool is_finishing = false;
};

Chores::Chores(size_t most_undone) : queue_(std::make_shared<Queue>()) {
  queue_->most_undone = most_undone;
}

void Chores::add(std::function<void()> chore) {
  std::unique_lock lock(queue_->mutex);
  if (!thread_.joinable()) thread_ = start_quiet_thread([queue = queue_] { queue->work(); });
  queue_->has_changed.wait(lock, [&] { return queue_->undone.size() < queue_->most_undone; });
  queue_->undone.push_back(std::move(chore));
  queue_->has_changed.notify_all();
}

void Chores::wait(std::chrono::seconds patience) const {
  std::unique_lock lock(queue_->mutex);
  queue_->has_changed.wait_for(lock, patience,
                               [&] { return queue_->undone.empty() && !queue_->is_busy; });
}

void Chores::finish() {
  {
    const std::scoped_lock lock(queue_->mutex);
    queue_->is_finishing = true;
  }
  queue_->has_changed.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Chores::abandon() {
  const std::scoped_lock lock(queue_->mutex);
  queue_->undone.clear();
  if (queue_->is_busy) thread_.detach();
}

}  // namespace truestack
