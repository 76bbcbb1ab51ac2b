#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "os/descriptor.h"

namespace truestack {

// A file or standard input ("-"), read once from start to end. Throws Error.
class Input {
 public:
  explicit Input(std::string path);
  static Input from_bytes(std::string bytes);

  // The next `size` bytes, or fewer at the end. The view lasts until the next call.
  std::string_view peek(size_t size);
  std::string_view take(size_t size);

  const std::string& name() const { return name_; }

 private:
  Input() = default;

  std::string name_;
  Descriptor fd_;
  std::string buffer_;
  size_t position_ = 0;
};

}  // namespace truestack
