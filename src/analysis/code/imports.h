#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/stacks.h"

namespace truestack {

// Innermost, while a module is found and loaded that no other module's import has asked for.
constexpr std::string_view kImportMarker = "[import]";

// The part of importlib that stands between an import statement and its module's body.
bool is_import_machinery(const Stacks& stacks, const Function& function);

// "pkg.core" for "pkg/core.py" or "pkg/core/__init__.py".
std::string dotted_name(std::string_view path);

// Tells the name of a module from its file.
class ModuleNames {
 public:
  explicit ModuleNames(const Stacks& stacks);

  std::string name_of(const Function& body) const;

 private:
  const Stacks& stacks_;
  // Folders, each with its last slash. A profile doesn't hold sys.path, but these hint at it.
  std::set<std::string> of_scripts_;
  std::set<std::string> of_packages_;
};

// Takes importlib's frames out of stacks, and names the bodies of the modules that they ran as in
// "import pandas.core.api". The time for finding and loading a module goes to its importer.
class ImportFolder {
 public:
  explicit ImportFolder(Stacks& stacks) : stacks_(stacks), names_(stacks) {}

  StackId fold(StackId stack);

 private:
  struct Folded {
    StackId stack{};
    bool is_loading = false;  // the next body of a module is an import
    bool is_in_module = false;
  };

  Folded push(Folded caller, FrameId id);
  FunctionId renamed(FunctionId body);

  Stacks& stacks_;
  ModuleNames names_;
  std::vector<Folded> folded_;  // by stack, for as many as have been looked at
  std::map<FunctionId, FunctionId> renamed_;
};

}  // namespace truestack
