#pragma once

#include <unistd.h>

#include <optional>
#include <string>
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

// Nothing if it can't be read, or has over a gigabyte. Files in /proc don't state their size.
std::optional<std::string> read_to_end(const Descriptor& file);

// False, with errno set, if a write fails. Safe in a signal handler.
bool write_all(int fd, std::string_view bytes);

}  // namespace truestack
