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

struct DumpFrame {
  FrameId id{};
  std::optional<std::vector<DumpVariable>> locals;
  std::string source;              // its line, without the indentation; empty if not known
  bool source_may_differ = false;  // the file was changed after the process may have loaded it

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

struct Wait {
  WaitKind kind = WaitKind::Other;
  std::string what;  // completes "waits for"
  std::string name;  // that the program has for the object, if one was found
  uint64_t address = 0;
  std::optional<bool> is_timed;
  std::optional<Holder> holder;

  bool operator==(const Wait&) const = default;
};

enum class DumpState : uint8_t {
  Running,
  Ready,  // a task, for its turn on the loop
  Waiting,
  Stopped
};

struct DumpThread {
  int64_t tid = 0;
  std::string name;
  DumpState state = DumpState::Waiting;
  bool holds_gil = false;
  std::optional<Wait> wait;
  std::vector<DumpFrame> frames;  // outermost first
};

struct DumpTask {
  std::string name;
  uint64_t address = 0;
  DumpState state = DumpState::Waiting;
  int64_t tid = 0;          // that runs its loop; 0 if none does
  uint64_t awaited_by = 0;  // the address of a task, or 0
  std::vector<DumpFrame> frames;
};

struct Deadlock {
  std::vector<int64_t> threads;  // each waits for the next, and the last for the first
  std::vector<int64_t> behind;   // not in the cycle, but waiting for it
  bool is_certain = false;
};

struct FatalSignal {
  int number = 0;
  int64_t tid = 0;
  std::optional<uint64_t> fault_address;
  std::optional<int64_t> sender;
};

struct DumpProcess {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string command;
  std::string python_version;
  std::optional<FatalSignal> signal;
  std::vector<DumpThread> threads;
  std::vector<DumpTask> tasks;
  std::vector<Deadlock> deadlocks;
};

// A descendant that has no stacks to show.
struct SkippedProcess {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string command;
  std::string reason;
};

struct Dump {
  Stacks stacks;
  std::vector<DumpProcess> processes;  // parents before their children
  std::vector<SkippedProcess> skipped;
  std::vector<std::string> warnings;
  std::optional<std::string> damage;  // why parts of it are missing
};

}  // namespace truestack
