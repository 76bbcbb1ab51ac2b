#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace truestack {

// What the processes of a count wrote into the loader's journal.
struct JournalContents {
  std::vector<std::string> causes;  // why processes were not counted, each once
  std::map<int64_t, int> deaths;    // the signal, by pid
};

// That it can't be read is itself such a cause.
JournalContents read_journal(const std::string& path);

}  // namespace truestack
