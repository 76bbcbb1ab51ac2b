#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "cpython/objects/objects.h"
#include "cpython/threads/thread_list.h"

namespace truestack {

// The names that the threading module gives to the threads of one interpreter.
class ThreadNames {
 public:
  ThreadNames(const Layout& layout, Memory& memory, Objects& objects, Address interpreter)
      : layout_(layout), memory_(memory), objects_(objects), interpreter_(interpreter) {}

  // Nothing if threading is not imported or doesn't know the thread.
  std::optional<std::string> name_of(const PythonThread& thread);

 private:
  Address find_registry();
  bool is_of_successor(Address object, pid_t tid);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  Address interpreter_;
  Address registry_{};  // threading._active
  size_t modules_searched_ = 0;
  std::unordered_map<uint64_t, Address> key_by_ident_;
};

}  // namespace truestack
