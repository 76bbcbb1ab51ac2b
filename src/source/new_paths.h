#pragma once

#include <map>
#include <set>
#include <string>

namespace truestack {

// Tells a file that a program has generated from one that was edited under it: nothing had its name
// before the launch. That is known for what is made in our working folder and the temporary one.
class NewPaths {
 public:
  // Make it just before the launch.
  NewPaths();

  bool has(const std::string& path) const;

 private:
  std::map<std::string, std::set<std::string>> names_;  // by folder, with its last slash
};

}  // namespace truestack
