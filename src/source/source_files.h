#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/profile.h"
#include "source/counted_source.h"

namespace truestack {

// The lines of one file that explain a profile's costs.
struct SourceFile {
  std::map<int64_t, std::string> lines;  // by number
  bool is_newer = false;                 // it is from the disk, and younger than the recording

  std::optional<std::string_view> line(int64_t number) const;
};

// The source that reports and pages show: what the profile has saved. For a profile without source,
// and from `folders`, it is read from the disk. Anyone may have written the profile, so a file
// there is taken only if it is a program's source and its text fits the profile.
class SourceFiles {
 public:
  // A file is looked for in `folders` by ever shorter ends of its path.
  SourceFiles(const Profile& profile, std::vector<std::string> folders);

  // Null if there is none.
  const SourceFile* find(StringId file);

 private:
  std::optional<SourceFile> read_from_disk(StringId file);
  std::optional<SourceFile> read_if_fitting(StringId file, const std::string& path, bool is_given);
  bool was_recorded_here() const;

  const Profile& profile_;
  std::vector<std::string> folders_;
  std::map<StringId, std::vector<Frame>> frames_;
  CountedLines counted_;
  std::map<StringId, std::optional<SourceFile>> files_;
  TextCache cache_;
};

// Where `folders` may have the file that was recorded as `path`, the likeliest first.
std::vector<std::string> paths_in(const std::vector<std::string>& folders, const Stacks& stacks,
                                  StringId path);

}  // namespace truestack
