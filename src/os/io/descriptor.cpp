#include "os/io/descriptor.h"

#include <poll.h>

#include <array>
#include <cerrno>

namespace truestack {

std::optional<std::string> read_to_end(const Descriptor& file) {
  constexpr size_t kLargest = 1U << 30U;
  std::string bytes;
  std::array<char, 16 * 1024> block;
  while (bytes.size() < kLargest) {
    const ssize_t got = read(file.get(), block.data(), block.size());
    if (got == 0) return bytes;
    if (got < 0) break;
    bytes.append(block.data(), static_cast<size_t>(got));
  }
  return std::nullopt;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd request{fd, POLLOUT, 0};
      poll(&request, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace truestack
