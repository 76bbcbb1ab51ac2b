#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "os/io/descriptor.h"

namespace truestack {

// The folder that is `/` to a target. It can be used after the target has exited.
class TargetRoot {
 public:
  explicit TargetRoot(std::string path) : path_(std::move(path)) {}

  // Null if the process sees the same files as we do, or is gone.
  static std::shared_ptr<const TargetRoot> of(pid_t pid);

  // To be put before an absolute path.
  const std::string& path() const { return path_; }

 private:
  Descriptor folder_;
  std::string path_;
};

}  // namespace truestack
