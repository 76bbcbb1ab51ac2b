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
  bool stops = false;  // a running thread, with ptrace
  std::vector<std::string> source_folders;
};

}  // namespace truestack
