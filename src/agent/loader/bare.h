#pragma once

// Text and files for code that may run after vfork or in a signal handler, under any C library:
// no allocation, no lock, no cancellation point, and nothing of the C++ runtime.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string_view>

#ifndef __GLIBC__
extern "C" char** __environ;  // musl has it, but in no header
#endif

namespace truestack::loader {

// Removes a field and its separator from `text`. substr() could throw.
inline std::string_view take_field(std::string_view& text, std::string_view separators) {
  const size_t end = text.find_first_of(separators);
  const std::string_view field(text.data(), end == std::string_view::npos ? text.size() : end);
  text.remove_prefix(field.size() + (end == std::string_view::npos ? 0 : 1));
  return field;
}

inline std::string_view last_part(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

// Returns the new end.
inline char* append(char* end, std::string_view text) {
  if (!text.empty()) std::memmove(end, text.data(), text.size());
  return end + text.size();
}

inline uint32_t take_digits(std::string_view& text) {
  uint32_t number = 0;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1))
    number = 10 * number + static_cast<uint32_t>(text[0] - '0');
  return number;
}

// The path of an open descriptor, in at most 24 bytes.
inline char* append_descriptor(char* end, int descriptor) {
  std::array<char, 12> digits{};
  char* first = &digits.back();
  for (auto rest = static_cast<unsigned>(descriptor); rest != 0 || *first == '\0'; rest /= 10)
    *--first = static_cast<char>('0' + rest % 10);
  return append(append(end, "/proc/self/fd/"), first);
}

class Path {
 public:
  // It is empty if they are too long.
  void assign(std::initializer_list<std::string_view> parts) {
    size_t size = 0;
    for (const std::string_view part : parts) size += part.size();
    char* end = text_.data();
    if (size < text_.size()) {
      for (const std::string_view part : parts) end = append(end, part);
    }
    *end = '\0';
  }
  const char* get() const { return text_.data(); }

 private:
  std::array<char, PATH_MAX> text_{};
};

class File {
 public:
  File(int folder, const char* path, int flags)
      : fd_(static_cast<int>(
            syscall(SYS_openat, folder, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY))) {}
  explicit File(long opened) : fd_(static_cast<int>(opened)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (fd_ >= 0) syscall(SYS_close, fd_);
  }

  int get() const { return fd_; }

  // Returns how many bytes it read.
  size_t read(void* to, size_t size, size_t offset) const {
    const long count = syscall(SYS_pread64, fd_, to, size, offset);
    return count < 0 ? 0 : static_cast<size_t>(count);
  }

 private:
  int fd_;
};

// By the name that the C library itself uses. A program may have an `environ` of its own.
inline char* const* own_environment() { return __environ; }

// The value of an entry of an environment, or null if it has another name.
inline const char* value_in(const char* entry, std::string_view name) {
  const bool is_it = std::strncmp(entry, name.data(), name.size()) == 0 &&  // NOLINT: has its size
                     entry[name.size()] == '=';
  return is_it ? entry + name.size() + 1 : nullptr;
}

// Of several the last, as for the dynamic linker. Shells replace getenv() with their own.
inline const char* find_variable(char* const* environment, std::string_view name) {
  const char* found = nullptr;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (const char* value = value_in(*environment, name)) found = value;
  }
  return found;
}

}  // namespace truestack::loader
