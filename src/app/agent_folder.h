#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "agent/loader/journal.h"

namespace truestack {

// A temporary folder with the agent's library, and inside it one where the agents of one command
// report. Every method throws Error.
class AgentFolder {
 public:
  // The agents will be in the descendants of `ancestor`.
  explicit AgentFolder(pid_t ancestor);
  AgentFolder(const AgentFolder&) = delete;
  AgentFolder& operator=(const AgentFolder&) = delete;
  ~AgentFolder();

  const std::filesystem::path& path() const { return inner_; }

  void add_library(const char* name, std::string_view bytes) const;
  void add_file(const char* name, std::string_view bytes, mode_t mode) const;

  // Changes our environment to the one that `command` must be started with. The other two are as
  // for the loader's Follower, and must last.
  void add_to_environment(const std::vector<std::string>& command, std::string_view defaults = "",
                          loader::Journal* journal = nullptr) const;

 private:
  bool is_library_still_named() const;
  void remove() const;

  pid_t ancestor_;
  std::filesystem::path root_;
  std::filesystem::path inner_;
};

}  // namespace truestack
