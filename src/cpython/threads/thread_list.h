#pragma once

#include <sys/types.h>

#include <vector>

#include "cpython/layout/locate.h"
#include "os/memory/snapshot.h"

namespace truestack {

struct Interpreter {
  Address address{};
  uint32_t id = 0;
  Address gil{};
  Address collector{};

  bool operator==(const Interpreter&) const = default;
};

// A PyThreadState. One OS thread has one for each interpreter that it has entered.
struct PythonThread {
  Address address{};
  uint64_t serial = 0;  // tells it from a later one at the same address
  Address pthread{};
  pid_t tid = 0;  // in the target's pid namespace; 0 while not known
  Interpreter interpreter;
  Range
      borrowers_stack;  // for a state that threads borrow: where it pointed when `tid` was settled

  bool operator==(const PythonThread&) const = default;
};

// The thread states of all interpreters of a process.
class ThreadList {
 public:
  ThreadList(const Runtime& runtime, Memory& memory) : runtime_(runtime), memory_(memory) {}

  // New interpreters and thread states are put at the head of their lists, so one short read tells.
  bool may_have_grown();

  // `tids` are the process's threads as it sees them, ascending.
  void refresh(const std::vector<pid_t>& tids);

  // Oldest interpreter first.
  const std::vector<PythonThread>& all() const { return threads_; }

  // The tids of the threads that hold a GIL now or, in a free-threaded build, are attached.
  std::vector<pid_t> find_active();

  // False if a thread state had no OS thread of its own at the last refresh, as while one starts.
  bool is_settled() const { return is_settled_; }

 private:
  struct Word {
    Address address;
    uint64_t value;
  };

  Address watch(Address address);
  void add_threads_of(const Interpreter& interpreter);
  void find_borrowers();
  void find_missing_tids(const std::vector<pid_t>& tids);
  std::optional<int64_t> search_for_tid_offset(Address pthread, const std::vector<pid_t>& tids);

  const Runtime& runtime_;
  Memory& memory_;
  std::vector<PythonThread> threads_;
  std::vector<Word> watched_;
  std::vector<Address> gils_;
  bool is_settled_ = false;
  std::optional<int64_t> tid_offset_;  // in the C library's thread descriptor
  Snapshot snapshot_;
  std::vector<Range> ranges_;
};

}  // namespace truestack
