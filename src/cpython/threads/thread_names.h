#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "cpython/objects/modules.h"

namespace truestack {

// The names that the threading module gives to the threads of one interpreter.
class ThreadNames {
 public:
  ThreadNames(Objects& objects, Modules& modules) : objects_(objects), modules_(modules) {}

  // Nothing if threading is not imported or doesn't know the thread.
  std::optional<std::string> name_of(const PythonThread& thread);

 private:
  bool is_main(Address object, const PythonThread& thread);
  bool is_of_successor(Address object, const PythonThread& thread);

  Objects& objects_;
  Modules& modules_;
  Address registry_{};  // threading._active
  std::optional<std::string> name_before_fork_;
  std::unordered_map<uint64_t, Address> key_by_ident_;
};

}  // namespace truestack
