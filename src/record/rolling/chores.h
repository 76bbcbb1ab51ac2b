#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace truestack {

// Does slow work on a thread of its own, in order. A chore must not throw.
class Chores {
 public:
  explicit Chores(size_t most_undone = 32);
  Chores(const Chores&) = delete;
  Chores& operator=(const Chores&) = delete;
  ~Chores() { finish(); }

  // Waits while too many are undone, because each holds memory.
  void add(std::function<void()> chore);

  // Returns when all are done. Add none afterwards.
  void finish();

  // In place of that: drops those that have not begun, and doesn't wait for one that has.
  void abandon();

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;  // shared with the thread, which may be left behind
  std::thread thread_;
};

}  // namespace truestack
