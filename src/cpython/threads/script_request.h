#pragma once

// From 3.14, a process that may write to another can ask its interpreter to run a script (PEP 768).
// The thread that is asked does so when it next runs Python code.

#include <memory>

#include "cpython/threads/thread_list.h"

namespace truestack {

inline bool takes_scripts(const Layout& layout) { return layout.thread_debugger != kAbsent; }

// False while it starts or ends, when a script would fail aloud.
bool is_ready_for_scripts(const Runtime& runtime, Memory& memory);

// Unless the program has turned that off.
bool allows_scripts(const Layout& layout, Memory& memory, const Interpreter& interpreter);

class ScriptRequest {
 public:
  ScriptRequest(pid_t pid, const Layout& layout, const PythonThread& thread, std::string path);

  // False if the thread is gone or about to be, or the system refuses.
  bool send();

  // True if the thread had yet to take it up, and now won't.
  bool withdraw();

 private:
  bool write(Address to, std::string_view bytes) const;
  bool is_running_python();

  pid_t pid_;
  std::unique_ptr<ProcessMemory> memory_;
  PythonThread thread_;
  std::string path_;
  Address serial_at_, pthread_at_, frame_at_, breaker_at_, pending_at_, path_at_;
  size_t path_room_;
};

}  // namespace truestack
