#pragma once

#include <stdexcept>
#include <string>

namespace truestack {

// A failure that ends a command. Its message gives the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The text of an errno value, such as "No such file or directory".
std::string describe_errno(int code);

}  // namespace truestack
