#pragma once

// What a process and its descendants are doing at one moment.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/stacks.h"

namespace truestack {

struct DumpVariable {
  std::string name;
  std::string value;  // much as repr() spells it, and cut to a line

  bool operator==(const DumpVariable&) const = default;
};

// Whose code a frame runs.
enum class Author : uint8_t {
  Unknown,  // a native frame or a marker
  Own,
  Installed,
  Standard,
  Launch  // anyone's, on the way by which multiprocessing started the process
};

struct DumpFrame {
  FrameId id{};
  std::optional<std::vector<DumpVariable>> locals;
  std::string source;              // its line, without the indentation; empty if not known
  bool source_may_differ = false;  // the file was changed after the process may have loaded it
  Author author = Author::Unknown;

  bool operator==(const DumpFrame&) const = default;
};

enum class WaitKind : uint8_t {
  Lock,
  RLock,
  ImportLock,
  NativeLock,
  FileLock,
  Join,
  Condition,
  Event,
  Barrier,
  Semaphore,
  Queue,
  Future,
  Gil,
  Socket,
  Pipe,
  File,
  Poll,
  Sleep,
  Signal,
  Child,
  Disk,
  Other
};

// Who must act before a wait can end.
struct Holder {
  int64_t tid = 0;  // 0 for another process, and for a thread that is gone
  int64_t pid = 0;  // only for another process
  bool is_certain = false;

  bool operator==(const Holder&) const = default;
};

constexpr int64_t kAnyChild = -1;

struct Wait {
  WaitKind kind = WaitKind::Other;
  std::string what;  // completes "waits for"
  std::string name;  // that the program has for the object, if one was found
  uint64_t address = 0;
  std::optional<bool> is_timed;
  std::optional<Holder> holder;
  bool is_private = false;     // only a thread of the same process can end it
  bool is_writing = false;     // to a descriptor
  bool is_input = false;       // it reads standard input
  std::optional<size_t> pool;  // that has the awaited jobs, among those of the process
  int64_t child = 0;           // the awaited process, or kAnyChild
  uint64_t pipe = 0;           // its inode
  std::vector<int64_t> peers;  // the processes that were found to have the pipe's other end

  bool operator==(const Wait&) const = default;
};

enum class DumpState : uint8_t {
  Running,
  Ready,  // a task, for its turn on the loop
  Waiting,
  Stopped
};

// The waits that only mean that there is no work.
enum class Idleness : uint8_t {
  None,
  Worker,  // of a pool
  Helper,  // a thread or process that a pool or a queue keeps for itself
  EventLoop,
  Server
};

struct DumpThread {
  int64_t tid = 0;
  std::string name;
  DumpState state = DumpState::Waiting;
  bool holds_gil = false;
  std::optional<Wait> wait;
  std::vector<DumpFrame> frames;  // outermost first
  Idleness idleness = Idleness::None;
};

struct DumpTask {
  std::string name;
  uint64_t address = 0;
  DumpState state = DumpState::Waiting;
  int64_t tid = 0;          // that runs its loop; 0 if none does
  uint64_t awaited_by = 0;  // the address of a task, or 0
  bool is_greenlet = false;
  std::vector<DumpFrame> frames;
};

struct Deadlock {
  std::vector<int64_t> threads;  // each waits for the next, and the last for the first
  std::vector<int64_t> behind;   // not in the cycle, but waiting for it
  bool is_certain = false;
  bool is_from_fork = false;  // one thread, whose lock has no holder on this side of a fork
};

struct WorkerPool {
  enum class Fault : uint8_t { None, Terminated, NoCollector };

  std::string type;  // "ThreadPoolExecutor"
  bool has_processes = false;
  bool is_full = false;          // it will start no more threads
  std::vector<int64_t> workers;  // tids or pids
  std::vector<int64_t> helpers;  // of a multiprocessing pool: the threads that pass jobs on
  Fault fault = Fault::None;
};

struct FatalSignal {
  int number = 0;
  int64_t tid = 0;
  std::optional<uint64_t> fault_address;
  std::optional<int64_t> sender;
  std::vector<DumpFrame> frames;  // of that thread, always with the native ones
};

struct DumpProcess {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string command;
  std::string python_version;
  std::optional<FatalSignal> signal;
  std::vector<DumpThread> threads;
  std::vector<DumpTask> tasks;
  // Also where `tasks` were not asked for, if they were looked at.
  size_t suspended_greenlets = 0;
  size_t suspended_tasks = 0;
  std::vector<Deadlock> deadlocks;
  std::vector<WorkerPool> pools;  // those that a thread waits for
  bool is_forked = false;         // and has not called exec since
};

// A descendant that has no stacks to show.
struct SkippedProcess {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string command;
  std::string reason;
  std::optional<DumpThread> thread;  // the main one of a program that is not Python, without frames
};

enum class VerdictKind : uint8_t {
  Crash,
  Killed,  // by a signal from another process
  Cycle,
  ForkedLock,
  AbandonedLock,
  NoOtherThread,
  FullPipe,
  StarvedPool,
  LostJob,
  // The rest say what goes on when no fault was found.
  Stopped,
  Pool,
  Running,
  Waiting,
  Idle
};

// Threads or tasks that do the same at the same line.
struct VerdictStep {
  std::vector<int64_t> threads;
  std::vector<std::string> tasks;  // by name, in place of threads
  std::optional<DumpFrame> place;  // the innermost of the user's own, if there is one
  size_t depth = 0;                // the last step before it with one less waits for it
  bool is_behind = false;          // not part of the fault, but waits for it
  bool are_workers = false;        // of the pool that the step above waits for
};

struct DumpVerdict {
  VerdictKind kind = VerdictKind::Waiting;
  bool is_certain = false;
  std::vector<VerdictStep> steps;  // never empty, and the first has threads
  size_t lead = 0;                 // the step that it is mainly about, which has threads
  size_t count = 1;                // of equal faults that it stands for

  int64_t lead_thread() const { return steps[lead].threads.front(); }
};

struct Dump {
  Stacks stacks;
  std::vector<DumpProcess> processes;  // parents before their children
  std::vector<SkippedProcess> skipped;
  std::vector<DumpVerdict> verdicts;  // the gravest first
  bool is_core = false;
  bool are_waits_hidden = false;  // so that no deadlock can be found
  std::vector<std::string> warnings;
  std::optional<std::string> damage;  // why parts of it are missing
};

}  // namespace truestack
