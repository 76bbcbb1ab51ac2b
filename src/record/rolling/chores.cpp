#include "record/rolling/chores.h"

#include "os/self/quiet_thread.h"

namespace truestack {

Chores::Chores() : thread_(start_quiet_thread([this] { work(); })) {}

void Chores::add(std::function<void()> chore) {
  constexpr size_t kMostUndone = 32;
  std::unique_lock lock(mutex_);
  has_changed_.wait(lock, [&] { return undone_.size() < kMostUndone; });
  undone_.push_back(std::move(chore));
  has_changed_.notify_all();
}

void Chores::finish() {
  {
    const std::scoped_lock lock(mutex_);
    is_finishing_ = true;
  }
  has_changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Chores::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    has_changed_.wait(lock, [&] { return is_finishing_ || !undone_.empty(); });
    if (undone_.empty()) return;
    const std::function<void()> chore = std::move(undone_.front());
    undone_.pop_front();
    lock.unlock();
    has_changed_.notify_all();
    chore();
  }
}

}  // namespace truestack
