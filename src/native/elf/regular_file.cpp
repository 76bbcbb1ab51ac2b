#include "native/elf/regular_file.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace truestack {

Descriptor open_regular_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::string read_part(const Descriptor& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  const ssize_t got = pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(got < 0 ? 0 : static_cast<size_t>(got));
  return bytes;
}

std::optional<std::string> read_regular_file(const std::string& path) {
  return read_to_end(open_regular_file(path));
}

}  // namespace truestack
