#pragma once

#include <string>
#include <vector>

#include "os/process/child.h"

namespace truestack {

// Keeps a launched command off the terminal. What it would print there goes to a nameless file,
// which unlike a pipe can neither fill up nor break, and it reads nothing in place of the keys.
class HeldOutput {
 public:
  // Throws Error.
  HeldOutput();

  // Throws Error if the command can't be started.
  void launch(std::optional<Child>& child, const std::vector<std::string>& command,
              bool keeps_root) const;

  // Prints what has come since the last call.
  void pass_on();

 private:
  Descriptor terminal_;
  Descriptor file_;
  off_t passed_on_ = 0;
};

}  // namespace truestack
