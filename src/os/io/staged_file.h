#pragma once

#include <string>

#include "os/io/descriptor.h"

namespace truestack {

// A new file that gets its name later, in one step. Until then a kill leaves nothing behind, except
// on a file system that has no nameless files. It is locked, which says that it is being written.
// Nothing here throws: a failure is false, with errno set.
class StagedFile {
 public:
  StagedFile() = default;
  explicit StagedFile(const std::string& folder);
  explicit StagedFile(Descriptor file) : file_(std::move(file)) {}
  StagedFile(StagedFile&& other) noexcept { *this = std::move(other); }
  StagedFile& operator=(StagedFile&& other) noexcept;
  ~StagedFile();

  int fd() const { return file_.get(); }
  explicit operator bool() const { return static_cast<bool>(file_); }

  // Replaces the content with that of another file, and leaves the position at the end.
  bool copy_from(const StagedFile& other) const;

  // Fails with EEXIST if the name is taken.
  bool take_free_name(const Descriptor& folder, const std::string& name);
  bool replace(const Descriptor& folder, const std::string& name);

 private:
  bool link_as(int folder, const std::string& name) const;

  Descriptor file_;
  std::string temporary_;  // empty while the file has no name at all
};

}  // namespace truestack
