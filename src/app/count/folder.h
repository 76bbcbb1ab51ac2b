#pragma once

#include <string>
#include <vector>

#include "app/agent_folder.h"
#include "app/count/journal.h"
#include "formats/counter/process.h"
#include "model/profile.h"

namespace truestack {

// The agent's folder with the counter added, where each counted process keeps its image.
class CountFolder {
 public:
  // Throws Error.
  CountFolder();

  // Changes our environment to the one that `command` must be started with. Its descendants get
  // our variables of the `handed_down` names, unless they have their own. Throws Error.
  void add_to_environment(const std::vector<std::string>& command,
                          const std::vector<std::string>& handed_down) const;

  // Adds up the counts, and returns each image's process. After an exec there are several with one
  // pid, the latest last. Throws Error.
  std::vector<CountedProcess> read(Profile& profile) const;

  JournalContents journal() const;

 private:
  std::vector<std::string> images() const;

  AgentFolder folder_;
};

}  // namespace truestack
