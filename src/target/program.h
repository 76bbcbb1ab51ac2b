#pragma once

#include <memory>
#include <optional>
#include <string>

#include "target/native_stacks.h"
#include "target/target.h"

namespace truestack {

// What a process runs from one exec to the next: its memory and, once found, its Python.
class Program {
 public:
  // Where to look for a CPython that exports nothing. That reads all of a file's code.
  enum class Search : uint8_t { Nowhere, InExecutable, Everywhere };

  // What a fork has in common with its parent, and may not live long enough to be asked for.
  struct Heritage {
    Runtime runtime;
    Range identity_at;
    std::string identity;
    std::string command;
    std::shared_ptr<const NativeStacks> native;  // only to be copied: its memory may be gone
  };

  struct Origin {
    pid_t parent_pid = 0;
    std::string command;
  };

  Program(Target& target, pid_t pid) : target_(target), pid_(pid), tid_(pid), memory_(pid) {}

  // Any live thread serves. The main thread doesn't, once it has exited before the others.
  void read_through(pid_t tid);

  // False if its memory can't be read. From then on, an exec can be told.
  bool read_identity();

  // Differs between execs, and a fork has its parent's. 0 until it has been read.
  uint64_t identity() const { return View(identity_.data(), identity_.size()).get<uint64_t>(0); }
  bool is_intact() { return memory_.bytes(identity_at_) == identity_; }
  bool is_replaced();

  // Throws Error for a version that we can't read.
  bool find_python(Search search);

  Heritage heritage() const;
  void inherit(const Heritage& heritage, pid_t parent_pid);
  Origin origin();

  Memory& memory() { return memory_; }
  PythonProcess* python() { return python_.get(); }
  NativeStacks* native() { return native_.get(); }  // null unless native frames are read

 private:
  void start_python(Runtime runtime, const NativeStacks* parent);

  Target& target_;
  pid_t pid_;
  pid_t tid_;
  ProcessMemory memory_;
  // The kernel gives each exec sixteen random bytes.
  Range identity_at_;
  std::string identity_;
  std::optional<Origin> inherited_;
  std::unique_ptr<PythonProcess> python_;
  std::shared_ptr<NativeStacks> native_;
};

}  // namespace truestack
