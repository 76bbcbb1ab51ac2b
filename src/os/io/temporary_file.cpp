#include "os/io/temporary_file.h"

#include <fcntl.h>
#include <sys/stat.h>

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

bool write_new_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const Descriptor file(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
  return file && write_all(file.get(), bytes) && fchmod(file.get(), mode) == 0;
}

}  // namespace truestack
