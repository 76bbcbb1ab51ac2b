#pragma once

#include <string>
#include <vector>

#include "present/source_files.h"
#include "profile/dump.h"

namespace truestack {

struct ShownLine {
  std::string text;         // without its indentation
  bool may_differ = false;  // the file was changed after the process may have loaded it
};

// The source lines of a dump's frames, from the files as each process sees them.
class DumpSource {
 public:
  // `folders` are searched first, by ever shorter ends of a path.
  explicit DumpSource(std::vector<std::string> folders)
      : has_folders_(!folders.empty()), given_(std::move(folders)) {}

  std::optional<ShownLine> line_of(const Stacks& stacks, const DumpProcess& process, FrameId id);

 private:
  bool has_folders_;
  SourceFiles given_;
  SourceFiles own_{{}};
};

}  // namespace truestack
