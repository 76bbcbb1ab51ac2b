#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/count/shadow_stack.h"

namespace truestack::counter {

// Where the interpreter's events come from.
class EventSource {
 public:
  EventSource() = default;
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;
  virtual ~EventSource() = default;

  // Throws Error.
  virtual void start() = 0;
  virtual void stop() = 0;
};

// The one counter of a process. It is never destroyed: threads outlive static destructors.
// Everything needs the GIL, or an attached thread.
class Counter {
 public:
  // Throws Error if this Python can't be counted.
  static Counter& get();

  // For events, which only a counter can have asked for.
  static Counter& existing() { return *instance; }

  // Counts into a file in `folder`, as do forked children, until the process ends.
  void launch(std::string folder);
  static bool is_launched() { return instance != nullptr && !instance->folder_.empty(); }

  // Counts into memory: from zero, or on top of what was counted until the last stop.
  void start(bool from_zero);
  void stop();

  // The image as it is now, and a number that changes when a new one is begun.
  std::string snapshot(int32_t sign);
  uint64_t image_number();

  void exclude(bool begins);
  void note(image::Trouble trouble);
  // Needs the lock.
  void look_for_subinterpreters();

  const Python& python() const { return python_; }

  ShadowStack& stack_of(const ThreadState* state) {
    Thread* thread = recent_slot(state).load(std::memory_order_acquire);
    if (thread == nullptr || thread->ready_for.load(std::memory_order_relaxed) != state)
        [[unlikely]]
      return prepare(state);
    return thread->stack;
  }

 private:
  static constexpr unsigned kRecentBits = 10;

  // Never freed, because another thread may be looking at it through `recent_`. When its thread
  // has ended, it goes on counting for a new one.
  struct Thread {
    explicit Thread(const Python& python) : stack(python) {}

    std::atomic<const ThreadState*> ready_for = nullptr;
    ShadowStack stack;
    uint64_t run = 0;
  };

  Counter();

  std::atomic<Thread*>& recent_slot(const ThreadState* state) {
    return recent_[reinterpret_cast<uintptr_t>(state) * 0x9E3779B97F4A7C15U >> (64 - kRecentBits)];
  }
  ShadowStack& prepare(const ThreadState* state);
  Thread& thread_of(const ThreadState* state);
  void reclaim_threads();
  void unready_threads();
  void begin_image();
  void follow_fork();

  static Counter* instance;

  Python python_;
  std::array<std::atomic<Thread*>, 1U << kRecentBits> recent_{};
  // Never held across a call into Python, so no thread has it when the world stops or forks.
  std::mutex lock_;
  Catalog catalog_;
  std::unique_ptr<EventSource> events_;
  std::shared_ptr<ImageWriter> image_;
  std::string folder_;
  std::deque<Thread> threads_;
  std::unordered_map<const ThreadState*, Thread*> by_state_;
  std::vector<Thread*> spare_;
  size_t reclaim_at_ = 32;
  uint64_t run_ = 0;  // how often counting has started
  uint64_t image_number_ = 0;
  int64_t next_interpreter_id_ = 0;  // when counting last started
  bool is_counting_ = false;
  bool has_forked_ = false;
};

// Through sys.monitoring, from 3.12.
std::unique_ptr<EventSource> make_monitoring(Counter& counter);

// Through trace and profile functions, before that.
std::unique_ptr<EventSource> make_tracing(Counter& counter);

}  // namespace truestack::counter
