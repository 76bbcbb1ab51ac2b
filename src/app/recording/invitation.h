#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "base/error.h"
#include "cpython/threads/script_request.h"

namespace truestack {

class AgentFolder;

// Asks the interpreters in a running process and its descendants to load the agent. One that is
// idle does so when it next runs Python code. What still stands is taken back when this goes, which
// must be before the folder does.
class Invitation {
 public:
  // Waits a moment for their answers. Throws Error, with the obstacle, if none will load it.
  Invitation(pid_t root, const AgentFolder& folder);
  Invitation(const Invitation&) = delete;
  Invitation& operator=(const Invitation&) = delete;
  ~Invitation();

  // A sentence that says what was done to which processes.
  std::string describe() const;

 private:
  struct Guest {
    pid_t pid = 0;
    Runtime runtime;
    std::vector<PythonThread> threads;  // of the main interpreter
  };

  void find_guests(pid_t root);
  std::optional<Notice> admit(pid_t pid, const Runtime& runtime, Memory& memory);
  void ask_main_thread(const Guest& guest);
  bool has_said(const Guest& guest, std::string_view word) const;
  void await_answers(int64_t patience_ns) const;

  std::filesystem::path folder_;
  std::vector<Guest> guests_;
  std::vector<ScriptRequest> requests_;
};

}  // namespace truestack
