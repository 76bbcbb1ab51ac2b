#include "target/process.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "os/process/access.h"

namespace truestack {
namespace {

// Most programs that are not Python are gone by then, and are spared the slow checks.
constexpr int64_t kSettledNs = 250 * kMillisecond;
constexpr int64_t kListingPauseFactor = 30;  // times as long as a listing took

}  // namespace

TargetProcess::TargetProcess(Target& target, pid_t pid, int64_t now)
    : target_(target),
      pid_(pid),
      start_ns_(now),
      program_(target, pid),
      task_folder_(open_proc(pid, "task")) {
  searching_.restart(now);
  if (target.make_sink) sink_ = target.make_sink(*this);
}

bool TargetProcess::find_python(Program::Search search) {
  program_.read_through(live_tid());
  program_.read_identity();
  if (!program_.find_python(search)) return false;
  start_python();
  return true;
}

bool TargetProcess::search_for_python(int64_t now) {
  if (python() != nullptr || has_given_up_) return true;
  if (!searching_.take(now)) return false;
  const bool is_settled = now - start_ns_ > kSettledNs;
  const pid_t tid = live_tid();
  program_.read_through(tid);
  if (!program_.read_identity()) {
    const auto refusal =
        is_settled && !read_proc(tid, "cmdline").empty() ? why_unreadable(tid) : std::nullopt;
    if (refusal) target_.note_obstacle(*refusal);
    return refusal.has_value();
  }
  try {
    using enum Program::Search;
    return find_python(pid_ == target_.named_pid || is_settled ? Everywhere : Nowhere) ||
           is_settled;
  } catch (const Error& unsupported) {
    target_.note_obstacle(notice_of(unsupported));
    return has_given_up_ = true;
  }
}

void TargetProcess::inherit(const Program::Heritage& heritage, pid_t parent_pid) {
  program_.inherit(heritage, parent_pid);
  start_python();
}

void TargetProcess::start_python() {
  reader_.emplace(target_, program_, pid_);
  if (sink_) sink_->start_python();
}

bool TargetProcess::has_called_exec() {
  program_.read_through(live_tid());
  return program_.is_replaced();
}

TargetThread* TargetProcess::find_thread(pid_t namespace_tid) {
  const auto tid = tid_by_namespace_tid_.find(namespace_tid);
  if (tid == tid_by_namespace_tid_.end()) return nullptr;
  const auto found = threads_.find(tid->second);
  return found == threads_.end() ? nullptr : found->second.get();
}

TargetThread& TargetProcess::thread(pid_t tid) {
  std::unique_ptr<TargetThread>& thread = threads_[tid];
  if (thread) return *thread;
  thread = make_thread(tid);
  if (sink_) thread->sink = sink_->add_thread(*thread);
  is_listing_stale_ = are_states_stale_ = true;
  return *thread;
}

bool TargetProcess::needs_listing() const {
  if (is_listing_stale_ || count_threads(task_folder_) != threads_.size()) return true;
  const auto main = threads_.find(pid_);
  return main != threads_.end() && main->second->is_gone() && !main->second->is_unlisted;
}

bool TargetProcess::list_threads(int64_t now, bool may_wait) {
  if (!needs_listing()) {
    listed_ns_ = now;
    return false;
  }
  if (may_wait && now < next_listing_ns_) return false;
  const int64_t cpu_before = may_wait ? own_cpu_ns() : 0;
  const std::vector<pid_t> tids = list_ids(fmt::format("/proc/{}/task", pid_));
  for (const pid_t tid : tids) thread(tid);
  is_listing_stale_ = false;
  for (const auto& [tid, each] : threads_) {
    const bool is_dead = each->activity.state() == RunState::Gone;
    const bool is_missing = is_dead || !std::ranges::binary_search(tids, tid);
    each->is_unlisted = is_missing && each->last_seen_ns;
    each->last_seen_ns =
        is_missing ? std::optional(each->last_seen_ns.value_or(listed_ns_)) : std::nullopt;
    if (is_missing && !each->is_gone()) is_listing_stale_ = true;
  }
  program_.read_through(live_tid());
  listed_ns_ = now;
  if (may_wait) next_listing_ns_ = now + (own_cpu_ns() - cpu_before) * kListingPauseFactor;
  return true;
}

bool TargetProcess::forget_thread(pid_t tid) {
  if (tid == pid_) return false;
  return threads_.erase(tid) == 1;
}

pid_t TargetProcess::live_tid() const {
  const auto is_live = [](const auto& entry) {
    return !entry.second->is_gone() && !entry.second->last_seen_ns;
  };
  if (const auto main = threads_.find(pid_); main != threads_.end() && is_live(*main)) return pid_;
  const auto live = std::ranges::find_if(threads_, is_live);
  return live == threads_.end() ? pid_ : live->first;
}

bool TargetProcess::has_exited() const {
  return std::ranges::all_of(threads_, [](const auto& entry) { return entry.second->is_gone(); });
}

std::vector<TargetThread*> TargetProcess::bind_states() {
  are_states_stale_ = false;
  tid_by_namespace_tid_.clear();
  std::vector<pid_t> namespace_tids;
  for (const auto& [tid, each] : threads_) {
    if (!each->activity.was_polled()) {
      each->activity.poll();
      each->activity.close();
    }
    each->namespace_tid = each->activity.namespace_tid();
    tid_by_namespace_tid_[each->namespace_tid] = tid;
    namespace_tids.push_back(each->namespace_tid);
  }

  auto states = python()->states_by_tid(std::move(namespace_tids));
  std::vector<TargetThread*> changed;
  for (const auto& [tid, each] : threads_) {
    const std::vector<PythonThread>& own = states[each->namespace_tid];
    if (std::ranges::equal(own, each->bindings, {}, {}, &Binding::state)) continue;
    each->bindings.clear();
    for (const PythonThread& state : own) each->bindings.push_back({state});
    changed.push_back(each.get());
  }
  return changed;
}

}  // namespace truestack
