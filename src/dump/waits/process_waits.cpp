#include "dump/waits/process_waits.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "cpython/objects/frame_values.h"
#include "dump/waits/descriptors.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

// Methods whose `self.pid` is the awaited child.
struct ChildCall {
  std::string_view file;
  std::string_view method;
  std::string_view pattern;
};
constexpr std::array kChildCalls{
    ChildCall{"subprocess.py", "_wait", "child process {} to exit"},
    ChildCall{"subprocess.py", "communicate", "the output of child process {}"},
    ChildCall{"multiprocessing/popen_fork.py", "wait", "child process {} to exit"},
};

// Whether the call is what the thread waits in, and not one that led to a fork or a signal handler.
bool is_innermost(const Stacks& stacks, const SeenStack& stack, const FramePlace* call) {
  if (call == nullptr) return false;
  return std::all_of(call, &stack.places.back() + 1, [&](const FramePlace& place) {
    return std::ranges::any_of(
        std::array{"subprocess.py", "selectors.py", "multiprocessing/connection.py",
                   "multiprocessing/popen_fork.py", "multiprocessing/popen_forkserver.py",
                   "multiprocessing/queues.py", "multiprocessing/synchronize.py"},
        [&](const char* file) { return is_in(stacks, place.id, file); });
  });
}

template <typename Visit>
void visit_waits(Dump& dump, Visit visit) {
  for (DumpProcess& process : dump.processes) {
    for (DumpThread& thread : process.threads) {
      if (thread.wait && thread.idleness == Idleness::None) visit(process.pid, *thread.wait);
    }
  }
  for (SkippedProcess& each : dump.skipped) {
    if (each.thread && each.thread->wait) visit(each.pid, *each.thread->wait);
  }
}

// A process in a container knows its children by other pids than we do.
class PidTranslator {
 public:
  explicit PidTranslator(const std::vector<pid_t>& pids) {
    for (const pid_t pid : pids) {
      std::error_code ignored;
      spaces_[pid] = std::filesystem::read_symlink(fmt::format("/proc/{}/ns/pid", pid), ignored);
      outer_[{spaces_[pid], innermost_id(read_proc(pid, "status"), pid)}] = pid;
    }
  }

  void translate(int64_t viewer, int64_t& pid) {
    const auto found = outer_.find({spaces_[viewer], pid});
    if (found != outer_.end()) pid = found->second;
  }

 private:
  std::map<int64_t, std::string> spaces_;
  std::map<std::pair<std::string, int64_t>, int64_t> outer_;
};

}  // namespace

void refine_process_wait(Heap& heap, const Stacks& stacks, const SeenThread& thread, Wait& wait) {
  const SeenStack& stack = thread.stack;
  if (wait.kind != WaitKind::Lock && wait.kind != WaitKind::RLock &&
      is_innermost(stacks, stack, find_call(stacks, stack, "multiprocessing/queues.py", "get")))
    wait.what = "an item from a multiprocessing queue";
  if (wait.kind == WaitKind::Lock) return;
  for (const auto& [file, method, pattern] : kChildCalls) {
    const FramePlace* call = find_call(stacks, stack, file, method);
    if (!is_innermost(stacks, stack, call)) continue;
    const FrameValues frame(heap, call->frame);
    const auto pid =
        heap.objects().unsigned_int(heap.attribute(frame.scope().variable("self"), "pid"));
    if (!pid) continue;
    wait.child = static_cast<int64_t>(*pid);
    wait.what = fmt::format(fmt::runtime(pattern), *pid);
    return;
  }
}

void link_processes(Dump& dump) {
  std::vector<pid_t> pids;
  pids.reserve(dump.processes.size() + dump.skipped.size() + 1);
  for (const DumpProcess& each : dump.processes) pids.push_back(static_cast<pid_t>(each.pid));
  for (const SkippedProcess& each : dump.skipped) pids.push_back(static_cast<pid_t>(each.pid));
  PidTranslator translator(pids);
  for (DumpProcess& process : dump.processes) {
    for (WorkerPool& pool : process.pools) {
      if (!pool.has_processes) continue;
      for (int64_t& worker : pool.workers) translator.translate(process.pid, worker);
    }
  }
  std::map<PipeEnd, std::vector<int64_t>> holders;
  visit_waits(dump, [&](int64_t pid, Wait& wait) {
    if (wait.child > 0) translator.translate(pid, wait.child);
    if (wait.pipe != 0) holders[{wait.pipe, !wait.is_writing}];
  });
  if (holders.empty()) return;

  // The parent of the first is not in the dump, but is the likeliest outsider to share a pipe.
  const auto parent = static_cast<pid_t>(dump.processes.front().parent_pid);
  if (std::ranges::count(pids, parent) == 0) pids.push_back(parent);
  for (const pid_t pid : pids) {
    for (const PipeEnd& end : open_pipes(pid)) {
      if (holders.contains(end)) holders[end].push_back(pid);
    }
  }
  visit_waits(dump, [&](int64_t /*pid*/, Wait& wait) {
    if (wait.pipe != 0) wait.peers = holders[{wait.pipe, !wait.is_writing}];
  });
}

}  // namespace truestack
