#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace truestack {

// A temporary folder with the counter's library, where each counted process keeps its image.
class CountFolder {
 public:
  // Throws Error.
  explicit CountFolder(std::string_view library);
  CountFolder(const CountFolder&) = delete;
  CountFolder& operator=(const CountFolder&) = delete;
  ~CountFolder();

  // Makes the programs that we start load the counter.
  void add_to_environment() const;

  // For processes that outlive us: the programs that they start would complain of its absence.
  void keep_library() { keeps_library_ = true; }

  // Why processes were not counted. Each cause comes once.
  std::vector<std::string> refusals() const;

  // False if no process was counted.
  bool read(Profile& profile) const;

 private:
  std::vector<std::filesystem::path> files(std::string_view extension) const;
  void remove() const;

  std::filesystem::path root_;
  std::filesystem::path images_;
  bool keeps_library_ = false;
};

}  // namespace truestack
