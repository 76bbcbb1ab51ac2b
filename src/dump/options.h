#pragma once

#include <string>
#include <vector>

namespace truestack {

struct DumpOptions {
  bool locals = false;
  bool native = false;
  bool shows_plumbing = false;
  bool uses_debuginfod = false;
  bool tasks = false;
  bool may_stop = true;  // a thread that is running
  std::vector<std::string> source_folders;
};

}  // namespace truestack
