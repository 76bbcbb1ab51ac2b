#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

namespace truestack {

// Does slow work in order, on a thread that the first chore starts. A chore must not throw.
class Chores {
 public:
  explicit Chores(size_t most_undone = 32);
  Chores(const Chores&) = delete;
  Chores& operator=(const Chores&) = delete;
  ~Chores() { finish(); }

  // Waits while too many are undone, because each holds memory.
  void add(std::function<void()> chore);

  // Until all are done, or for that long at most. Any thread may call it.
  void wait(std::chrono::seconds patience) const;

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
