#include "formats/input.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace truestack {

Input::Input(std::string path)
    : name_(path == "-" ? "standard input" : path),
      fd_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!fd_) throw Error(fmt::format("cannot read {}: {}.", name_, describe_errno(errno)));
}

Input Input::from_bytes(std::string bytes) {
  Input input;
  input.name_ = "the data";
  input.buffer_ = std::move(bytes);
  return input;
}

std::string_view Input::peek(size_t size) {
  constexpr size_t kReadBytes = 256 * 1024;
  while (fd_ && buffer_.size() - position_ < size) {
    buffer_.erase(0, std::exchange(position_, 0));
    const size_t held = buffer_.size();
    buffer_.resize(held + kReadBytes);
    const ssize_t got = read(fd_.get(), &buffer_[held], kReadBytes);
    if (got < 0 && errno != EINTR) {
      throw Error(fmt::format("cannot read {}: {}.", name_, describe_errno(errno)));
    }
    buffer_.resize(held + static_cast<size_t>(std::max<ssize_t>(got, 0)));
    if (got == 0) fd_ = {};
  }
  return std::string_view(buffer_).substr(position_, size);
}

std::string_view Input::take(size_t size) {
  const std::string_view bytes = peek(size);
  position_ += bytes.size();
  return bytes;
}

}  // namespace truestack
