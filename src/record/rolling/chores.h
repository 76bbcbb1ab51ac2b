#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace truestack {

// Does slow work on a thread of its own, in order. A chore must not throw.
class Chores {
 public:
  Chores();
  Chores(const Chores&) = delete;
  Chores& operator=(const Chores&) = delete;
  ~Chores() { finish(); }

  // Waits if very many are undone, because each holds memory.
  void add(std::function<void()> chore);

  // Returns when all are done. Add none afterwards.
  void finish();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::deque<std::function<void()>> undone_;
  bool is_finishing_ = false;
  std::thread thread_;
};

}  // namespace truestack
