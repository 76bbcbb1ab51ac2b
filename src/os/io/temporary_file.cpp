#include "os/io/temporary_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

namespace truestack {

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

Descriptor open_nameless_file(int flags) {
  std::string path = temporary_folder() + "/truestack-XXXXXX";
  Descriptor file(mkostemp(path.data(), flags | O_CLOEXEC));
  if (file) unlink(path.c_str());
  return file;
}

bool write_whole(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

bool write_new_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const Descriptor file(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
  return file && write_whole(file.get(), bytes) && fchmod(file.get(), mode) == 0;
}

}  // namespace truestack
