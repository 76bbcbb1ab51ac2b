#pragma once

#include <memory>
#include <optional>
#include <string>

#include "native/elf/target_root.h"
#include "os/self/user.h"

namespace truestack {

struct OpenedFile {
  Descriptor fd;
  std::string name;    // its own, whatever links led to it
  std::string member;  // what was left of the path, as when the file is a zip archive
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_unix_ns = 0;
  // Of the file, or a link or moved folder on the way. Unlike the other time, no copy or rename
  // keeps it.
  int64_t changed_unix_ns = 0;
};

// The files as one process sees them, and may read them.
struct Viewpoint {
  std::shared_ptr<const TargetRoot> root;  // null for our own
  std::optional<User> user;                // nothing for our own rights
  std::string working_folder;              // below that root

  // Nothing once the process has exited.
  static std::optional<Viewpoint> of(pid_t pid);

  // Only a regular file, by its absolute path. No link leads out of the root.
  std::optional<OpenedFile> open(const std::string& path) const;
};

}  // namespace truestack
