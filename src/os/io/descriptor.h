#pragma once

#include <unistd.h>

#include <string_view>
#include <utility>

namespace truestack {

// Owns a file descriptor. A negative one, as a failed open gives, is "none".
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// False, with errno set, if a write fails. Safe in a signal handler.
bool write_all(int fd, std::string_view bytes);

}  // namespace truestack
