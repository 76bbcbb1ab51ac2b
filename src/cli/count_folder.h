#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/counter/process.h"
#include "model/profile.h"

namespace truestack {

// A counted process that a signal killed.
struct UnfinishedProcess {
  int64_t pid = 0;
  int signal = 0;
  std::string command;
  std::string last_seen;  // "work (app.py:12)", or empty
};

// A temporary folder with the counter and its loader, where each counted process keeps its image.
class CountFolder {
 public:
  // Throws Error.
  CountFolder(std::string_view counter, std::string_view loader);
  CountFolder(const CountFolder&) = delete;
  CountFolder& operator=(const CountFolder&) = delete;
  ~CountFolder();

  // Changes our environment to the one that `command` must be started with. Its descendants get
  // our variables of the `handed_down` names, unless they have their own. Throws Error.
  void add_to_environment(const std::vector<std::string>& command,
                          const std::vector<std::string>& handed_down) const;

  // For processes that outlive us: the programs that they start would complain of its absence.
  void keep_library() { keeps_library_ = true; }

  // Adds the counts and their omissions, and a warning for each omission that the profile then has.
  // Throws Error if no process was counted.
  void read(Profile& profile) const;

  // For a process that we collected ourselves. The others' parents have told already.
  void note_death(int64_t pid, int signal) { deaths_[pid] = signal; }
  std::vector<UnfinishedProcess> unfinished() const;

  std::set<CountedFile> files() const;

 private:
  std::vector<std::filesystem::path> images() const;
  void remove() const;

  std::filesystem::path root_;
  std::filesystem::path images_;
  std::map<int64_t, int> deaths_;
  bool keeps_library_ = false;
};

}  // namespace truestack
