#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "native/elf/elf_file.h"

namespace truestack {

// The names in a program or library, and in its separate debug file.
class BinarySymbols {
 public:
  enum class Status : uint8_t { Found, Missing, OtherBuild };

  // Looks at `path`, in `folders` and in perf's cache. If `build_id` isn't empty, a file with
  // another one is never used: its names would be wrong.
  BinarySymbols(const std::string& path, const std::string& build_id,
                const std::vector<std::string>& folders);

  Status status() const { return status_; }

  // Null outside every function: a stripped one doesn't take the name of its neighbour.
  const std::string* find(uint64_t file_offset) const;

 private:
  bool load(const std::optional<ElfFile>& file, const std::string& path,
            const std::string& build_id);

  Status status_ = Status::Missing;
  std::vector<ElfFile::Segment> segments_;
  Symbols symbols_;
};

}  // namespace truestack
