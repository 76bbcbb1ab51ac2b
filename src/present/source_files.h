#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/stacks.h"

namespace truestack {

struct SourceFile {
  std::vector<std::string> lines;  // as in the file, without their ends
  int64_t modified_unix_ns = 0;

  // Counts from 1.
  std::optional<std::string_view> line(int64_t number) const;
};

// Finds and reads the source files that a profile names.
class SourceFiles {
 public:
  // A file is looked for in `folders`, by ever shorter ends of its path, then where it was
  // recorded.
  explicit SourceFiles(std::vector<std::string> folders) : folders_(std::move(folders)) {}

  // Null unless it is a regular file of a plausible size. `least_path` is the shortest end of
  // `path` that identifies it, such as "json/__init__.py".
  const SourceFile* find(const std::string& path, std::string_view least_path);

  // The file that has these lines of `function`, or null.
  const SourceFile* find(const Stacks& stacks, FunctionId function, StringId file);

 private:
  std::vector<std::string> folders_;
  std::map<std::string, std::optional<SourceFile>> files_;
};

}  // namespace truestack
