#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "app/count/journal.h"
#include "formats/counter/process.h"
#include "model/profile.h"

namespace truestack {

// A temporary folder with the counter and its loader, where each counted process keeps its image.
class CountFolder {
 public:
  // Throws Error.
  CountFolder();
  CountFolder(const CountFolder&) = delete;
  CountFolder& operator=(const CountFolder&) = delete;
  ~CountFolder();

  // Changes our environment to the one that `command` must be started with. Its descendants get
  // our variables of the `handed_down` names, unless they have their own. Throws Error.
  void add_to_environment(const std::vector<std::string>& command,
                          const std::vector<std::string>& handed_down) const;

  // For processes that outlive us: the programs that they start would complain of its absence.
  void keep_library() { keeps_library_ = true; }

  // Adds up the counts, and returns each image's process. After an exec there are several with one
  // pid, the latest last. Throws Error.
  std::vector<CountedProcess> read(Profile& profile) const;

  JournalContents journal() const;

 private:
  std::vector<std::string> images() const;
  void remove() const;

  std::filesystem::path root_;
  std::filesystem::path images_;
  bool keeps_library_ = false;
};

}  // namespace truestack
