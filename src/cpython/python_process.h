#pragma once

#include <map>

#include "cpython/outside/exact_reader.h"
#include "cpython/peek/peek_reader.h"
#include "cpython/threads/gil_futexes.h"
#include "cpython/threads/thread_names.h"

namespace truestack {

// All that is read from the CPython in one process, until it exits or calls exec.
class PythonProcess {
 public:
  PythonProcess(Runtime runtime, Memory& memory);
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;
  ~PythonProcess() = default;

  const Runtime& runtime() const { return runtime_; }
  ThreadList& threads() { return threads_; }
  Modules& modules() { return modules_; }

  // Reads the list of thread states again. `tids` are the process's threads as it sees them.
  std::map<pid_t, std::vector<PythonThread>> states_by_tid(std::vector<pid_t> tids);

  std::optional<std::string> name_of(const PythonThread& thread);

  // Call before each reading of an OS thread. Ends the life of earlier ThreadStacks.
  void begin_sample() { codes_.begin_sample(); }

  // For a thread that is not changing its stack. Follow with finish_still, at any later moment.
  void read_still(const PythonThread& thread, Footprint& footprint, ThreadStack& stack) {
    exact_.read(thread, footprint, stack);
    name_generated_code(stack);  // while its frames are still there
  }
  void finish_still(ThreadStack& stack) { exact_.verify_old_code(stack); }

  void read_running(const PythonThread& thread, Footprint& footprint, ThreadStack& stack) {
    peek_.read(thread, footprint, stack);
    name_generated_code(stack);
  }

  bool holds_gil(const PythonThread& thread) {
    return truestack::holds_gil(runtime_.layout, memory_, thread);
  }
  bool is_part_of_gil(const PythonThread& thread, Address futex) {
    return gil_futexes_.includes(thread.interpreter.gil, futex);
  }

  // Whether this thread is the one that runs the collector; nothing if that can't be told.
  std::optional<bool> is_collecting(const PythonThread& thread, const ThreadStack& stack);

 private:
  void name_generated_code(const ThreadStack& stack);

  Runtime runtime_;
  Memory& memory_;
  Objects objects_;
  Modules modules_;
  CodeCache codes_;
  ThreadList threads_;
  GilFutexes gil_futexes_;
  ExactReader exact_;
  PeekReader peek_;
  Address last_collector_{};
  std::map<std::pair<Address, uint32_t>, ThreadNames> names_;
};

}  // namespace truestack
