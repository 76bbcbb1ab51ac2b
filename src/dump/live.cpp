#include "dump/live.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "cpython/objects/line_cache.h"
#include "dump/live_threads.h"
#include "dump/source_lines.h"
#include "dump/tasks.h"
#include "dump/waits/explain.h"
#include "os/process/access.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr std::string_view kNotPython = "not Python";
constexpr std::string_view kExited = "exited";
constexpr int kLooksAtCycle = 5;

// The main thread has no memory to read once it has exited before the others. 0 if all have.
pid_t live_thread_of(pid_t pid) {
  for (const pid_t tid : list_ids(fmt::format("/proc/{}/task", pid))) {
    if (has_memory(tid)) return tid;
  }
  return 0;
}

class TreeDumper {
 public:
  explicit TreeDumper(const DumpOptions& options)
      : options_(options), library_(options.uses_debuginfod) {}

  Dump run(pid_t root) {
    std::set<pid_t> seen{getpid()};
    for (std::vector<std::pair<pid_t, pid_t>> pending{
             {root, static_cast<pid_t>(status_number(read_proc(root, "status"), "PPid"))}};
         !pending.empty();) {
      const auto [pid, parent] = pending.back();
      pending.pop_back();
      if (!seen.insert(pid).second) continue;
      std::vector<pid_t> children = list_children(pid);
      std::ranges::sort(children, std::greater());
      for (const pid_t child : children) pending.emplace_back(child, pid);
      add(pid, parent, pid == root);
    }
    return std::exchange(dump_, {});
  }

  bool has_seen_python() const { return locator_.has_seen_python(); }

 private:
  void add(pid_t pid, pid_t parent, bool is_root) {
    const pid_t tid = live_thread_of(pid);
    DumpProcess process{.pid = pid, .parent_pid = parent, .command = command_line(tid)};
    std::string obstacle(kNotPython);
    try {
      ProcessMemory memory(tid);
      // The kernel gives each exec sixteen random bytes.
      const Range identity_at{auxiliary_value(tid, AT_RANDOM), 16};
      const auto identity = memory.bytes(identity_at);
      if (auto runtime = locate(tid, memory, is_root)) {
        read(tid, std::move(*runtime), memory, process);
        if (memory.bytes(identity_at) != identity) {
          process.threads.clear();
          obstacle = kExited;
        }
      } else if (auto refusal = tid == 0 ? std::nullopt : why_unreadable(tid)) {
        obstacle = *refusal;
      }
    } catch (const Error& unsupported) {
      obstacle = unsupported.what();
    }
    // What was read from a process that died meanwhile may lack any part.
    const bool has_exited = live_thread_of(pid) == 0;
    if (has_exited || process.threads.empty()) {
      dump_.skipped.push_back(
          {pid, parent, process.command, has_exited ? std::string(kExited) : obstacle});
    } else {
      dump_.processes.push_back(std::move(process));
    }
  }

  // The thorough search reads all of a program's code, so a descendant gets it only for its own.
  std::optional<Runtime> locate(pid_t tid, Memory& memory, bool is_root) {
    std::vector<Mapping> mappings = file_mappings(tid);
    if (auto runtime = locator_.locate(mappings, memory, false)) return runtime;
    if (!is_root && !mappings.empty()) {
      const std::string program = mappings.front().file_id;
      std::erase_if(mappings, [&](const Mapping& each) { return each.file_id != program; });
    }
    return locator_.locate(mappings, memory, true);
  }

  void read(pid_t tid, Runtime runtime, Memory& memory, DumpProcess& process) {
    const auto pid = static_cast<pid_t>(process.pid);
    PythonProcess python(std::move(runtime), memory);
    process.python_version = python.runtime().version.text();

    Heap heap(python.runtime().layout, memory);
    StackReader reader(python, heap, dump_.stacks);
    std::optional<AddressSpace> space;
    if (options_.native) reader.unwind_in(space.emplace(library_, memory, tid));
    Descriptors descriptors(tid);
    std::vector<SeenThread> seen;
    // Threads are read one after another, and waits that never overlapped can look like a cycle.
    // But a signal also wakes a thread that is truly stuck, so such a cycle gets another look.
    size_t unconfirmed = 0;
    for (int look = 0; look == 0 || (unconfirmed != 0 && look < kLooksAtCycle); ++look) {
      LiveThreads threads(pid, python, reader, options_);
      seen = threads.read_all();
      process.threads.clear();
      explain_threads(python, heap, dump_.stacks, descriptors, seen, process);
      unconfirmed = std::erase_if(process.deadlocks, [&](const Deadlock& deadlock) {
        return !std::ranges::all_of(deadlock.threads, [&](int64_t member) {
          return threads.is_still_waiting(static_cast<pid_t>(member));
        });
      });
    }
    // Between vfork and exec, a child has its parent's memory but none of its threads.
    if (std::ranges::all_of(seen, [](const SeenThread& each) { return each.states.empty(); })) {
      process.threads.clear();
      return;
    }
    for (const SeenThread& thread : seen) warn_of_gaps(thread, pid);
    if (options_.tasks) add_tasks(python, memory, seen, options_.locals, dump_, process);
    // Last, because symbols are slow to read and the target moves on.
    if (options_.native) add_native_frames(dump_.stacks, seen, options_.shows_plumbing, process);
    std::optional<Loader> loader = loader_of(tid);
    if (!loader) return;
    loader->generated = [&](const std::string& name) {
      return read_line_cache(python.runtime(), memory, name);
    };
    add_source_lines(*loader, options_.source_folders, false, dump_.stacks, process);
  }

  void warn_of_gaps(const SeenThread& thread, pid_t pid) {
    std::string_view lack;
    if (options_.native && thread.merge.empty()) lack = "native frames";
    if (thread.was_read_running && options_.locals) lack = "variables";
    if (thread.was_read_running && thread.stack.is_unsure) lack = "inner frames";
    if (lack.empty()) return;
    const std::string cause =
        options_.may_stop
            ? why_unstoppable(pid).value_or("it could not be stopped without a risk. Try again.")
            : "--no-stop was given.";
    dump_.warnings.push_back(
        fmt::format("thread {} lacks its {}, because {}", thread.tid, lack, cause));
  }

  const DumpOptions& options_;
  CodeLibrary library_;
  RuntimeLocator locator_;
  Dump dump_;
};

}  // namespace

Dump dump_process_tree(pid_t root, const DumpOptions& options) {
  if (const auto refusal = why_unreadable(root)) throw Error(*refusal);
  // A script may start a program and dump it at once, before its interpreter is up.
  TreeDumper dumper(options);
  const int64_t deadline = now_ns() + kSecond;
  do {
    Dump dump = dumper.run(root);
    if (!dump.processes.empty()) return dump;
    for (const SkippedProcess& skipped : dump.skipped) {
      if (skipped.reason != kNotPython && skipped.reason != kExited) throw Error(skipped.reason);
    }
    if (live_thread_of(root) == 0) throw Error(fmt::format("process {} has exited.", root));
    sleep_until(now_ns() + 10 * kMillisecond);
  } while (dumper.has_seen_python() && now_ns() < deadline);
  throw Error(
      fmt::format("neither process {} ({}) nor a descendant is running Python. Find the right pid "
                  "with: pgrep -a python",
                  root, command_line(root)));
}

}  // namespace truestack
