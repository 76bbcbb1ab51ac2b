#include "agent/count/counter.h"

#include <pthread.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace truestack::counter {

Counter* Counter::instance = nullptr;

Counter::Counter() : catalog_(python_, lock_) {}

Counter& Counter::get() {
  if (instance == nullptr) instance = new Counter();
  return *instance;
}

void Counter::launch(std::string folder) {
  folder_ = std::move(folder);
  try {
    start(true);
  } catch (const std::exception&) {
    folder_.clear();
    throw;
  }
  // Most children only call exec, so a child gets its own file when it has its first event.
  pthread_atfork(nullptr, nullptr, [] {
    instance->has_forked_ = true;
    for (auto& slot : instance->recent_) slot = nullptr;
  });
}

void Counter::begin_image() {
  image_ = std::make_shared<ImageWriter>(folder_, python_.version.text());
  ++image_number_;
}

void Counter::unready_threads() {
  for (Thread& thread : threads_) thread.ready_for = nullptr;
}

void Counter::start(bool from_zero) {
  if (is_counting_) return;
  if (!events_) events_ = python_.has_monitoring() ? make_monitoring(*this) : make_tracing(*this);
  {
    const std::scoped_lock guard(lock_);
    if (from_zero || !image_) begin_image();
    ++run_;
    next_interpreter_id_ = python_.next_interpreter_id();
    look_for_subinterpreters();
    unready_threads();
  }
  events_->start();
  is_counting_ = true;
  const ThreadState* state = python_.current_thread();
  stack_of(state).adopt(python_.current_frame(state));
}

void Counter::stop() {
  if (!is_counting_ || is_launched()) return;
  is_counting_ = false;
  events_->stop();
  const std::scoped_lock guard(lock_);
  look_for_subinterpreters();
}

// Needs the lock.
void Counter::follow_fork() {
  if (!std::exchange(has_forked_, false)) return;
  unready_threads();
  try {
    begin_image();
  } catch (const Error&) {
    // The child must not write to its parent's file, whatever happens.
    image_->note(image::kOutOfSpace);
    image_ = std::make_shared<ImageWriter>("", python_.version.text());
    ++image_number_;
  }
}

std::string Counter::snapshot(int32_t sign) {
  std::string bytes;
  python_.exclusively([&] {
    const std::scoped_lock guard(lock_);
    follow_fork();
    if (is_counting_) look_for_subinterpreters();
    if (image_) bytes = image_->copy(sign);
  });
  return bytes;
}

uint64_t Counter::image_number() {
  const std::scoped_lock guard(lock_);
  follow_fork();
  return image_number_;
}

void Counter::exclude(bool begins) {
  const ThreadState* state = python_.current_thread();
  const RawFrame* frame = python_.current_frame(state);
  ShadowStack& stack = is_counting_ ? stack_of(state) : thread_of(state).stack;
  stack.exclude(frame, begins);
  if (is_counting_) stack.apply_exclusions(frame);
}

void Counter::note(image::Trouble trouble) {
  const std::scoped_lock guard(lock_);
  image_->note(trouble);
}

void Counter::look_for_subinterpreters() {
  if (python_.has_subinterpreter() || python_.next_interpreter_id() != next_interpreter_id_)
    image_->note(image::kSubinterpreter);
}

void Counter::reclaim_threads() {
  python_.exclusively([&] {
    const std::vector<ThreadState*> states = python_.threads();
    const std::set<const ThreadState*> alive(states.begin(), states.end());
    const std::scoped_lock guard(lock_);
    std::erase_if(by_state_, [&](const auto& entry) {
      if (alive.contains(entry.first)) return false;
      entry.second->ready_for = nullptr;
      entry.second->run = 0;
      spare_.push_back(entry.second);
      return true;
    });
    reclaim_at_ = std::max(reclaim_at_, 2 * by_state_.size());
  });
}

Counter::Thread& Counter::thread_of(const ThreadState* state) {
  std::unique_lock guard(lock_);
  if (const auto found = by_state_.find(state); found != by_state_.end()) return *found->second;
  if (spare_.empty() && by_state_.size() >= reclaim_at_) {
    guard.unlock();
    reclaim_threads();
    guard.lock();
  }
  if (spare_.empty()) spare_.push_back(&threads_.emplace_back(python_));
  Thread* thread = by_state_[state] = spare_.back();
  spare_.pop_back();
  return *thread;
}

ShadowStack& Counter::prepare(const ThreadState* state) {
  Thread& thread = thread_of(state);
  std::unique_lock guard(lock_);
  follow_fork();
  const std::shared_ptr<ImageWriter> image = image_;
  const bool is_same_run = std::exchange(thread.run, run_) == run_;
  guard.unlock();

  ShadowStack& stack = thread.stack;
  if (stack.ledger() == nullptr || stack.ledger()->image() != image.get())
    stack.replace_ledger(std::make_unique<Ledger>(image, catalog_, lock_), is_same_run);
  else if (!is_same_run)
    stack.clear();
  const RawFrame* frame = python_.current_frame(state);
  if (!is_same_run && frame != nullptr) stack.apply_exclusions(python_.previous(frame));
  thread.ready_for = state;
  recent_slot(state) = &thread;
  return stack;
}

}  // namespace truestack::counter
