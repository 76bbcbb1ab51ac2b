#include "dump/live.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "cpython/objects/line_cache.h"
#include "dump/live_threads.h"
#include "dump/native_frames.h"
#include "dump/source_lines.h"
#include "dump/tasks.h"
#include "dump/verdict/marks.h"
#include "dump/verdict/verdicts.h"
#include "dump/waits/call_waits.h"
#include "dump/waits/explain.h"
#include "dump/waits/process_waits.h"
#include "os/process/access.h"
#include "os/self/tuning.h"
#include "target/process_tree.h"

namespace truestack {
namespace {

constexpr std::string_view kNotPython = "not Python";
constexpr std::string_view kExited = "exited";
constexpr int kLooksAtCycle = 5;
constexpr int kFlagsField = 9;

// A thread that is exiting has lost its memory before /proc calls it dead.
bool has_exited(pid_t pid) {
  return std::ranges::none_of(list_ids(fmt::format("/proc/{}/task", pid)), has_memory);
}

bool lacks_state(const SeenThread& thread) { return thread.states.empty(); }

class TreeDumper {
 public:
  explicit TreeDumper(const DumpOptions& options)
      : options_(options), wants_stops_(options.stops), library_(options.uses_debuginfod) {
    options_.stops = wants_stops_ && !why_unstoppable(std::nullopt);
    if (options.native) target_.library = &library_;
  }

  Dump run(pid_t root) {
    std::set<pid_t> seen;
    visit_family(root, [&](pid_t pid, pid_t parent) {
      const bool is_new = seen.insert(pid).second;
      if (is_new) add(pid, parent, pid == root);
      return is_new;
    });
    if (const auto hidden = why_calls_hidden(root)) {
      dump_.are_waits_hidden = true;
      dump_.warnings.emplace_back(
          Notice("what threads wait for is unknown, so a deadlock can't be found{}: {}",
                 options_.native ? ", and waiting threads lack native frames" : "", *hidden));
    }
    warn_of_gaps();
    if (!dump_.processes.empty()) judge();
    return std::exchange(dump_, {});
  }

  bool has_seen_python() const { return target_.locator.has_seen_python(); }

 private:
  void add(pid_t pid, pid_t parent, bool is_root) {
    TargetProcess live(target_, pid, now_ns());
    live.thread(pid).activity.poll();
    live.list_threads(now_ns());
    Program& program = live.program();
    const Program::Origin origin = program.origin();
    DumpProcess process{
        .pid = pid, .parent_pid = is_root ? origin.parent_pid : parent, .command = origin.command};
    process.is_forked = (stat_field(read_proc(pid, "stat"), kFlagsField) & kForkedWithoutExec) != 0;
    std::string obstacle(kNotPython);
    try {
      if (live.find_python(is_root ? Program::Search::Everywhere : Program::Search::InExecutable)) {
        read(live, process);
        if (program.identity() != 0 && !program.is_intact()) {
          process.threads.clear();
          obstacle = kExited;
        }
      } else if (auto refusal =
                     live.has_exited() ? std::nullopt : why_unreadable(live.live_tid())) {
        obstacle = std::string(*refusal);
      }
    } catch (const Error& unsupported) {
      obstacle = unsupported.what();
    }
    // What was read from a process that died meanwhile may lack any part.
    if (has_exited(pid)) {
      process.threads.clear();
      obstacle = kExited;
    }
    if (!process.threads.empty()) {
      dump_.processes.push_back(std::move(process));
      return;
    }
    dump_.skipped.push_back({pid, process.parent_pid, process.command, obstacle});
    if (obstacle == kNotPython) dump_.skipped.back().thread = read_foreign(live);
  }

  // A Python program often waits for such a one, which may in turn wait for it.
  DumpThread read_foreign(TargetProcess& live) {
    const SeenThread seen = glance_at(live.thread(live.pid()));
    sleeps_[seen.tid] = seen.sleeps;
    DumpThread thread{.tid = seen.tid, .name = seen.system_name};
    if (is_busy(seen.state)) thread.state = DumpState::Running;
    if (seen.state == RunState::Stopped) thread.state = DumpState::Stopped;
    // On a futex, it waits for its other threads, of which we know nothing.
    if (seen.call && awaited_futex(seen.call) == Address::Null) {
      Descriptors descriptors(seen.tid);
      thread.wait = explain_call(*seen.call, live.program().memory(), descriptors);
    }
    return thread;
  }

  // One that is starting, or started after they were listed, may be all that another waits for.
  bool has_all_threads(const DumpProcess& process) const {
    std::set<int64_t> read;
    for (const DumpThread& thread : process.threads) read.insert(thread.tid);
    return !starting_threads_.contains(process.pid) &&
           std::ranges::equal(read, list_ids(fmt::format("/proc/{}/task", process.pid)));
  }

  void judge() {
    link_processes(dump_);
    std::map<int64_t, bool> has_all;  // by pid
    add_verdicts(dump_, options_, [&](const DumpProcess* process, int64_t tid) {
      const int64_t pid = process == nullptr ? tid : process->pid;
      if (!has_all.contains(pid)) has_all[pid] = process == nullptr || has_all_threads(*process);
      ThreadActivity now(static_cast<pid_t>(pid), static_cast<pid_t>(tid));
      now.poll();
      return has_all[pid] && now.state() == RunState::Sleeping && now.sleeps() == sleeps_[tid];
    });
  }

  void read(TargetProcess& live, DumpProcess& process) {
    const pid_t tid = live.live_tid();
    PythonProcess& python = *live.python();
    Memory& memory = live.program().memory();
    process.python_version = python.runtime().version.text();

    Heap heap(python.runtime().layout, memory);
    StackReader reader(python, heap, dump_.stacks);
    Descriptors descriptors(tid);
    std::vector<SeenThread> seen;
    // Threads are read one after another, and waits that never overlapped can look like a cycle.
    // But a signal also wakes a thread that is truly stuck, so such a cycle gets another look.
    size_t unconfirmed = 0;
    for (int look = 0; look == 0 || (unconfirmed != 0 && look < kLooksAtCycle); ++look) {
      LiveThreads threads(live, target_.tracer, reader, options_);
      seen = threads.read_all();
      starting_threads_.erase(process.pid);
      if (!python.threads().is_settled() && std::ranges::any_of(seen, lacks_state))
        starting_threads_.insert(process.pid);
      process.threads.clear();
      explain_threads(python, heap, dump_.stacks, descriptors, seen, process);
      unconfirmed = std::erase_if(process.deadlocks, [&](const Deadlock& deadlock) {
        // That a thread waits for itself, or for a lost one, follows from there being no other.
        if (deadlock.threads.size() == 1 && !has_all_threads(process)) return true;
        return !std::ranges::all_of(deadlock.threads, [&](int64_t member) {
          return threads.is_still_waiting(*std::ranges::find(seen, member, &SeenThread::tid));
        });
      });
    }
    // Between vfork and exec, a child has its parent's memory but none of its threads.
    if (std::ranges::all_of(seen, lacks_state)) {
      process.threads.clear();
      return;
    }
    for (const SeenThread& thread : seen) {
      note_gaps(thread, live.pid());
      sleeps_[thread.tid] = thread.sleeps;
    }
    mark_threads(dump_.stacks, process);
    add_wanted_tasks(python, memory, seen, options_, dump_, process);
    // Last, because symbols are slow to read and the target moves on.
    if (options_.native) add_native_frames(dump_.stacks, seen, options_.shows_plumbing, process);
    std::optional<Loader> loader = loader_of(tid);
    if (!loader) return;
    loader->generated = [&](const std::string& name) {
      return read_line_cache(python.runtime(), memory, name);
    };
    add_source_lines(*loader, options_.source_folders, false, dump_.stacks, process);
  }

  void note_gaps(const SeenThread& thread, pid_t pid) {
    const bool lacks_locals =
        options_.locals && thread.was_read_running &&
        std::cmp_less(std::ranges::count_if(thread.stack.frames,
                                            [](const auto& frame) { return !!frame.locals; }),
                      thread.stack.places.size());
    const bool lacks_frames = thread.was_read_running && thread.stack.is_unsure;
    const bool lacks_native = options_.native && thread.merge.empty() &&
                              (is_busy(thread.state) || open_proc(thread.tid, "syscall"));
    if (!lacks_frames && !lacks_locals && !lacks_native) return;
    if (lacks_frames) gaps_.parts.insert("inner frames");
    if (lacks_locals) gaps_.parts.insert("some variables");
    if (lacks_native) gaps_.parts.insert("native frames");
    ++gaps_.threads;
    gaps_.pid = pid;
  }

  // In one line, however many threads are running.
  void warn_of_gaps() {
    const Gaps gaps = std::exchange(gaps_, {});
    if (gaps.threads == 0) return;
    std::string parts;
    for (const std::string_view part : gaps.parts)
      parts += fmt::format("{}{}", parts.empty() ? "" : " and ", part);
    const std::string remedy =
        wants_stops_ ? "No stop was possible: " +
                           why_unstoppable(gaps.pid).value_or("it took too long. Try again.")
                     : std::string(offer_stops(Notice("--stop")));
    dump_.warnings.push_back(fmt::format(
        "{} {}. {}", format_count(gaps.threads, "running thread lacks", "running threads lack"),
        parts, remedy));
  }

  struct Gaps {
    size_t threads = 0;
    std::set<std::string_view> parts;
    pid_t pid = 0;  // of one of the threads
  };

  DumpOptions options_;
  bool wants_stops_;
  CodeLibrary library_;
  Target target_{Tracer(LiveThreads::kPatienceNs)};
  Dump dump_;
  Gaps gaps_;
  std::map<int64_t, uint64_t> sleeps_;  // by tid, when each was read
  std::set<int64_t> starting_threads_;  // the processes that had one when they were read
};

}  // namespace

Dump dump_process_tree(pid_t root, const DumpOptions& options) {
  if (const auto refusal = why_unreadable(root)) throw Error(*refusal);
  tune_self_for_sampling();  // a running thread then gives way to us at once
  // A script may start a program and dump it at once, before its interpreter is up.
  TreeDumper dumper(options);
  const int64_t deadline = now_ns() + kSecond;
  do {
    Dump dump = dumper.run(root);
    if (!dump.processes.empty()) return dump;
    for (const SkippedProcess& skipped : dump.skipped) {
      if (skipped.reason != kNotPython && skipped.reason != kExited) throw Error(skipped.reason);
    }
    if (has_exited(root)) throw Error(fmt::format("process {} has exited.", root));
    sleep_until(now_ns() + 10 * kMillisecond);
  } while (dumper.has_seen_python() && now_ns() < deadline);
  throw Error(
      fmt::format("neither process {} ({}) nor a descendant is running Python. Find the right pid "
                  "with: pgrep -a python",
                  root, command_line(root)));
}

}  // namespace truestack
