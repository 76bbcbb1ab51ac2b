#pragma once

// Finds Trio's runners, each of which has the set of all its tasks. A runner is a variable of the
// call to trio.run, so it is found through its thread's frames.

#include <unordered_map>

#include "cpython/objects/modules.h"

namespace truestack {

class TrioRunners {
 public:
  struct Runner {
    Address object{};
    Address tasks{};
  };

  TrioRunners(const Layout& layout, Memory& memory, Objects& objects, Modules& modules)
      : layout_(layout), memory_(memory), objects_(objects), modules_(modules) {}

  bool is_imported(const Interpreter& interpreter) {
    return modules_.find(interpreter, kModule) != Address::Null;
  }

  // Nothing unless the thread is in trio.run, and has tasks there.
  std::optional<Runner> find(const PythonThread& thread);

  // Whether a runner was found whose tasks can't be read.
  bool has_met_unknown() const { return has_met_unknown_; }

 private:
  static constexpr std::string_view kModule = "trio._core._run";

  struct Search {
    uint32_t context_version = 0;
    size_t skipped = 0;
    Address runner{};
  };

  Address tasks_of(Address runner);
  Address frame_running(Address code, const PythonThread& thread);
  Address search(const PythonThread& thread);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  Modules& modules_;
  Address runner_type_{};
  int64_t tasks_offset_ = 0;
  bool has_met_unknown_ = false;
  std::unordered_map<Address, Search> searches_;  // the last one, by thread state
};

}  // namespace truestack
