#include "record/heap/program_notes.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/process/proc.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

// Pages are found this long after they were touched.
constexpr int64_t kJustIdleNs = 15 * kMillisecond;

// As opposed to a library's wait for its own threads.
bool is_in_pythons_own_wait(const Reading& reading) {
  if (reading.stacks.empty() || reading.stacks.back().frames.empty()) return true;
  const CodeCache::Entry* code = reading.stacks.back().frames.back().code;
  constexpr std::array kFiles{"/threading.py", "/queue.py", "/concurrent/futures/thread.py",
                              "/multiprocessing/pool.py", "/multiprocessing/synchronize.py"};
  return code == nullptr || std::ranges::any_of(kFiles, [&](std::string_view file) {
           return std::string_view(code->code.file()).ends_with(file);
         });
}

bool is_idle(const Reading& reading, WaitReason wait) {
  if (wait == WaitReason::Lock) return is_in_pythons_own_wait(reading);
  return wait != WaitReason::None && wait != WaitReason::Cpu && wait != WaitReason::Disk;
}

}  // namespace

Held<ThreadId> ProgramNotes::follow_thread(pid_t tid, const Held<ThreadId>& known_row) {
  Thread& thread = threads_[tid];
  thread.is_followed = true;
  Held<ThreadId>& row = thread.work.thread;
  if (!row) row = known_row ? known_row : interner_.add_thread(process, tid);
  return row;
}

Held<ThreadId> ProgramNotes::row_of(pid_t tid) {
  if (const auto known = threads_.find(tid); known != threads_.end())
    return known->second.work.thread;
  Held<ThreadId> row = threads_[tid].work.thread = interner_.add_thread(process, tid);
  const std::string name =
      tid == pid_ ? "MainThread" : read_proc(pid_, fmt::format("task/{}/comm", tid));
  interner_.name_thread(row, trim(name));
  forget_later(tid);
  return row;
}

void ProgramNotes::note_exit(pid_t tid) {
  const auto thread = threads_.find(tid);
  if (thread == threads_.end()) return;
  thread->second.is_followed = false;
  if (!thread->second.idle_since_ns) thread->second.idle_since_ns = now_ns();
  forget_later(tid);
}

void ProgramNotes::forget_later(pid_t tid) {
  constexpr size_t kMostRemembered = 256;
  unfollowed_.push_back(tid);
  if (unfollowed_.size() <= kMostRemembered) return;
  const auto oldest = threads_.find(unfollowed_.front());
  if (oldest != threads_.end() && !oldest->second.is_followed) threads_.erase(oldest);
  unfollowed_.pop_front();
}

// Readings come by two ways, and so not in order.
void ProgramNotes::note_reading(pid_t tid, const Reading& reading, const Held<StackId>& stack,
                                WaitReason wait, int64_t now) {
  const auto found = threads_.find(tid);
  if (found == threads_.end() || !stack || now < found->second.work.since_ns) return;
  Thread& thread = found->second;
  const bool idles = is_idle(reading, wait);
  if (idles && wait != WaitReason::Gil && wait != WaitReason::Io && wait != WaitReason::Stopped)
    thread.resting_place = stack;
  // One that is on its way into that call, or out of it, does no work either.
  if (idles || stack == thread.resting_place) {
    if (!thread.idle_since_ns) thread.idle_since_ns = now;
    return;
  }
  if (thread.idle_since_ns <= now) thread.idle_since_ns.reset();
  thread.work.stack = stack;
  thread.work.since_ns = now;
  thread.work.depth = 0;
  for (const ThreadStack& each : reading.stacks) thread.work.depth += each.frames.size();
}

const ProgramNotes::Work* ProgramNotes::at_work(int64_t now) const {
  const Work* best = nullptr;
  std::pair<bool, int64_t> best_rank;
  for (const auto& [tid, thread] : threads_) {
    // No engine has said that the others have stopped, or exited.
    const int64_t until_ns =
        thread.idle_since_ns.value_or(thread.is_followed ? now : thread.work.since_ns);
    const std::pair rank(now - until_ns < kJustIdleNs, thread.work.since_ns);
    if (!thread.work.stack || (best != nullptr && rank <= best_rank)) continue;
    best = &thread.work;
    best_rank = rank;
  }
  return best;
}

std::shared_ptr<ProgramNotes> NoteBoard::of(pid_t pid, uint64_t identity) {
  Pinned& pinned = programs_[{pid, identity}];
  pinned.used_ns = now_ns();
  if (!pinned.notes) pinned.notes = std::make_shared<ProgramNotes>(interner_, pid, pinned.used_ns);
  return pinned.notes;
}

void NoteBoard::review(int64_t now, const std::function<void(ProgramNotes&)>& visit) {
  for (auto& [key, pinned] : programs_) {
    if (pinned.notes.use_count() == 1) continue;
    pinned.used_ns = now;
    visit(*pinned.notes);
  }
  std::erase_if(programs_, [&](const auto& entry) { return now - entry.second.used_ns > kSecond; });
}

}  // namespace truestack
