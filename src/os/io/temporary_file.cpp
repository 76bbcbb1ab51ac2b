#include "os/io/temporary_file.h"

#include <fcntl.h>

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

}  // namespace truestack
