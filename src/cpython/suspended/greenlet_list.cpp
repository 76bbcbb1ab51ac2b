#include "cpython/suspended/greenlet_list.h"

#include <algorithm>

namespace truestack {
namespace {

// With room for later releases, and for the guards of `-X dev`.
constexpr BlockSearch::Sizes kBodySizes{128, 384};

// The more are read at once, the longer each has to stand still.
constexpr size_t kGreenletsAtOnce = 32;

std::vector<TaskFrame> frames_as_task(const GreenletStack& stack) {
  if (stack.is_torn || stack.state == TaskState::Running) return {{.marker = kUnsureMarker}};
  if (stack.frames.empty()) return {{.marker = kOpaqueCoroutineMarker}};
  std::vector<TaskFrame> frames;
  if (stack.is_truncated) frames.push_back({.marker = kTruncatedMarker});
  for (const PythonFrame& frame : stack.frames)
    frames.push_back({&frame.code->code, frame.shown_unit(), frame.address});
  return frames;
}

}  // namespace

// Many programs import greenlet only for SQLAlchemy. Searches would slow the passes over their
// tasks, and find nothing.
bool GreenletList::is_search_due() {
  constexpr size_t kPassesPerSearch = 16;
  const Interpreter& interpreter = threads_.front().interpreter;
  if (!greenlets_.find_library(modules_, interpreter)) return false;
  return passes_++ % kPassesPerSearch == 0 || !earlier_threads_.empty() ||
         modules_.find(interpreter, "gevent.hub") != Address::Null ||
         modules_.find(interpreter, "eventlet.hubs") != Address::Null;
}

void GreenletList::begin(std::span<const PythonThread> threads) {
  threads_.assign(threads.begin(), threads.end());
  bodies_.clear();
  families_.clear();
  earlier_threads_ = std::exchange(threads_with_any_, {});
  is_searching_ = !threads_.empty() && is_search_due();
  if (is_searching_ && !search_ && !obstacle_) obstacle_ = memory_.why_unsearchable();
  is_searching_ = is_searching_ && !obstacle_;
  if (!is_searching_) return;
  if (!search_) {
    search_.emplace(memory_, greenlets_.user_class(), kBodySizes,
                    modules_.find(threads_.front().interpreter, "greenlet"));
  }
  search_->begin();
}

void GreenletList::take(size_t count, std::vector<AsyncTask>& tasks) {
  running_.clear();
  for (size_t work = 0; work < count && !is_done();) {
    work += bodies_.empty() ? search_->advance(bodies_) : 0;
    stacks_.clear();
    for (; !bodies_.empty() && stacks_.size() < std::min(count, kGreenletsAtOnce);
         bodies_.pop_back())
      stacks_.push_back({.body = bodies_.back()});
    work += stacks_.size();
    if (!stacks_.empty()) read_bodies(tasks);
  }
  for (const auto& [index, main] : running_) {
    if (const PythonThread* thread = families_[main].thread) tasks[index].tid = thread->tid;
  }
}

// The handlers of the generators that it runs lead on to the one in its thread state.
const PythonThread* GreenletList::thread_of(Address handler) const {
  constexpr size_t kMostGenerators = 1024;
  for (size_t i = 0; handler != Address::Null && i < kMostGenerators; ++i) {
    const auto found = std::ranges::find(threads_, handler + -layout_.thread_outermost_handled,
                                         &PythonThread::address);
    if (found != threads_.end()) return &*found;
    handler = memory_.pointer(handler + layout_.handled_previous);
  }
  return nullptr;
}

GreenletList::Family& GreenletList::family_of(const GreenletStack& stack) {
  const Address main = stack.main == Address::Null ? stack.object : stack.main;
  const auto [entry, is_new] = families_.try_emplace(main);
  Family& family = entry->second;
  if (is_new) {
    // A later thread may have its state at the same address.
    const Address body = greenlets_.body_of(main);
    family.is_alive = reader_.has_live_thread(body);
    if (family.is_alive) bodies_.push_back(body);
  }
  if (family.is_alive && family.thread == nullptr) family.thread = thread_of(stack.handler);
  return family;
}

// A busy hub is seldom read whole, so it is remembered.
bool GreenletList::is_hub(const GreenletStack& stack) {
  constexpr size_t kMostHubs = 4096;
  if (hubs_.size() > kMostHubs) hubs_.clear();
  if (stack.frames.empty()) return hubs_.contains(stack.object);
  if (stack.frames[0].code->code.loop_part().role != LoopRole::Hub) {
    hubs_.erase(stack.object);
    return false;
  }
  hubs_.insert(stack.object);
  return true;
}

void GreenletList::read_bodies(std::vector<AsyncTask>& tasks) {
  reader_.read(stacks_);
  for (const GreenletStack& stack : stacks_) {
    if (stack.state == TaskState::Finished) continue;
    if (stack.main != Address::Null) search_->keep_to_size_of(stack.body);
    if (kinds_.of_type(stack.type) == ObjectKind::AwaitedGreenlet) continue;
    const Family& family = family_of(stack);
    const bool is_running = stack.state == TaskState::Running;
    // Without a thread, it was left by one that has ended or, after a fork, is in the parent.
    if (!family.is_alive || (family.thread == nullptr && !is_running)) continue;
    if (family.thread != nullptr) threads_with_any_.insert(family.thread->address);
    if (is_hub(stack)) continue;
    AsyncTask task{stack.object, stack.state, TaskKind::Greenlet};
    task.frames = frames_as_task(stack);
    if (is_running) {
      running_.emplace_back(tasks.size(), stack.main == Address::Null ? stack.object : stack.main);
    } else {
      task.tid = family.thread->tid;
      task.interpreter = family.thread->interpreter.id;
    }
    tasks.push_back(std::move(task));
  }
}

}  // namespace truestack
