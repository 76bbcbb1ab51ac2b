#include "dump/verdict/marks.h"

#include <algorithm>
#include <map>

#include "analysis/code/origin.h"
#include "base/find_last.h"
#include "model/dump_frames.h"
#include "model/event_loops.h"

namespace truestack {
namespace {

// A thread is idle if it waits in `method`, or in that function's call of `callee`.
struct IdleSpot {
  std::string_view file;
  std::string_view method;
  std::string_view callee;  // empty for none
  Idleness idleness;
  std::optional<WaitKind> kind;  // needed where native code could be the user's job
};

constexpr std::array kIdleSpots{
    IdleSpot{"multiprocessing/pool.py", "worker", "get", Idleness::Worker},
    IdleSpot{"multiprocessing/pool.py", "worker", "", Idleness::Worker, WaitKind::Queue},
    IdleSpot{"concurrent/futures/process.py", "_process_worker", "get", Idleness::Worker},
    IdleSpot{"concurrent/futures/thread.py", "_worker", "", Idleness::Worker},
    IdleSpot{"multiprocessing/pool.py", "_handle_workers", "_wait_for_updates", Idleness::Helper},
    IdleSpot{"multiprocessing/pool.py", "_handle_tasks", "", Idleness::Helper, WaitKind::Queue},
    IdleSpot{"multiprocessing/pool.py", "_handle_results", "recv", Idleness::Helper},
    IdleSpot{"multiprocessing/pool.py", "_handle_results", "", Idleness::Helper, WaitKind::Queue},
    IdleSpot{"concurrent/futures/process.py", "wait_result_broken_or_wakeup", "wait",
             Idleness::Helper},
    IdleSpot{"concurrent/futures/process.py", "_queue_management_worker", "wait", Idleness::Helper},
    IdleSpot{"multiprocessing/queues.py", "_feed", "wait", Idleness::Helper},
    IdleSpot{"multiprocessing/resource_tracker.py", "main", "", Idleness::Helper},
    IdleSpot{"multiprocessing/forkserver.py", "main", "select", Idleness::Helper},
    IdleSpot{"asyncio/base_events.py", "_run_once", "select", Idleness::EventLoop},
    IdleSpot{"socketserver.py", "serve_forever", "select", Idleness::Server},
    IdleSpot{"socket.py", "accept", "", Idleness::Server},
};

Idleness idleness_of(const Stacks& stacks, const DumpThread& thread) {
  if (!thread.wait || thread.wait->kind == WaitKind::Gil || thread.state != DumpState::Waiting)
    return Idleness::None;
  if (const DumpFrame* innermost = find_last(
          thread.frames, [](const DumpFrame& frame) { return frame.author != Author::Unknown; })) {
    const Function& function = stacks[stacks[innermost->id].function];
    if (loop_part(stacks[function.file], stacks[function.name])
            .is_idle_in(thread.wait->kind == WaitKind::Poll, thread.wait->kind == WaitKind::Sleep))
      return Idleness::EventLoop;
  }
  std::string_view callee;
  for (auto frame = thread.frames.rbegin();
       frame != thread.frames.rend() && frame->author == Author::Standard; ++frame) {
    const std::string_view method = method_of(stacks, frame->id);
    for (const IdleSpot& spot : kIdleSpots) {
      if (spot.method == method && spot.callee == callee && is_in(stacks, frame->id, spot.file) &&
          spot.kind.value_or(thread.wait->kind) == thread.wait->kind)
        return spot.idleness;
    }
    callee = method;
  }
  return Idleness::None;
}

class AuthorMarker {
 public:
  AuthorMarker(const Stacks& stacks, bool is_forked) : stacks_(stacks), is_forked_(is_forked) {}

  void mark(std::vector<DumpFrame>& frames) {
    const DumpFrame* launch =
        find_last(frames, [&](const DumpFrame& frame) { return launches(frame.id); });
    for (DumpFrame& frame : frames) {
      const bool is_launch = launch != nullptr && &frame <= launch;
      frame.author = is_launch ? Author::Launch : author_of(stacks_[frame.id].function);
    }
  }

 private:
  // Exit handlers may run after _bootstrap has returned, in the copy of what called fork.
  bool launches(FrameId frame) const {
    const std::string_view method = method_of(stacks_, frame);
    return (method == "_bootstrap" && is_in(stacks_, frame, "multiprocessing/process.py")) ||
           (method == "_launch" && is_forked_ &&
            is_in(stacks_, frame, "multiprocessing/popen_fork.py"));
  }

  Author author_of(FunctionId id) {
    const auto [known, is_new] = authors_.try_emplace(id, Author::Unknown);
    if (!is_new || stacks_[id].kind != FrameKind::Python) return known->second;
    const Origin origin = origin_of(stacks_, stacks_[id]);
    if (origin.kind == Origin::Kind::StandardLibrary) return known->second = Author::Standard;
    return known->second = origin.is_library() ? Author::Installed : Author::Own;
  }

  const Stacks& stacks_;
  bool is_forked_;
  std::map<FunctionId, Author> authors_;
};

}  // namespace

void mark_frames(const Stacks& stacks, DumpProcess& process) {
  AuthorMarker marker(stacks, process.is_forked);
  for (DumpThread& thread : process.threads) marker.mark(thread.frames);
  for (DumpTask& task : process.tasks) marker.mark(task.frames);
  if (process.signal) marker.mark(process.signal->frames);
}

void mark_threads(const Stacks& stacks, DumpProcess& process) {
  mark_frames(stacks, process);
  for (DumpThread& thread : process.threads) thread.idleness = idleness_of(stacks, thread);
}

std::optional<DumpFrame> place_in(const std::vector<DumpFrame>& frames) {
  for (const Author author : {Author::Own, Author::Installed, Author::Standard}) {
    const DumpFrame* found =
        find_last(frames, [&](const DumpFrame& frame) { return frame.author == author; });
    if (found == nullptr) continue;
    DumpFrame place = *found;
    place.locals.reset();
    return place;
  }
  return std::nullopt;
}

}  // namespace truestack
