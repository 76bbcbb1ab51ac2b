#include "analysis/code/imports.h"

#include <algorithm>

#include "analysis/code/origin.h"
#include "base/text_fields.h"
#include "model/function_names.h"

namespace truestack {
namespace {

std::string_view folder_of(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return path.substr(0, path.rfind('/') + 1);
}

}  // namespace

bool is_import_machinery(const Stacks& stacks, const Function& function) {
  const std::string& file = stacks[function.file];
  return file.starts_with("<frozen importlib._bootstrap") ||
         file.ends_with("importlib/_bootstrap.py") ||
         file.ends_with("importlib/_bootstrap_external.py");
}

std::string dotted_name(std::string_view path) {
  for (const std::string_view end : {".py", "/__init__"}) {
    if (path.ends_with(end)) path.remove_suffix(end.size());
  }
  std::string name(path);
  std::ranges::replace(name, '/', '.');
  return name;
}

ModuleNames::ModuleNames(const Stacks& stacks) : stacks_(stacks) {
  for (uint32_t i = 1; i < stacks.function_count(); ++i) {
    const std::string& file = stacks[stacks[FunctionId{i}].file];
    if (file.ends_with("/__init__.py") || file.ends_with("/__main__.py"))
      of_packages_.emplace(folder_of(file));
  }
  for (uint32_t i = 1; i < stacks.stack_count(); ++i) {
    if (stacks[StackId{i}].caller != StackId::None) continue;
    const Function& root = stacks[stacks.innermost_function(StackId{i})];
    if (stacks[root.name] == kModuleBody) of_scripts_.emplace(folder_of(stacks[root.file]));
  }
}

std::string ModuleNames::name_of(const Function& body) const {
  const Origin origin = origin_of(stacks_, body);
  if (origin.is_library()) return dotted_name(origin.path);
  const std::string_view path = origin.path;
  std::string_view root = folder_of(path);
  for (std::string_view folder = root; folder.size() > 1; folder = folder_of(folder)) {
    if (of_packages_.contains(std::string(folder))) {
      root = folder_of(folder);
    } else if (of_scripts_.contains(std::string(folder)) || folder.ends_with("/src/")) {
      root = folder;
      break;
    }
  }
  return dotted_name(path.substr(root.size()));
}

FunctionId ImportFolder::renamed(FunctionId body) {
  FunctionId& known = renamed_[body];
  if (known == FunctionId::None) {
    Function function = stacks_[body];
    function.name = stacks_.intern(std::string(kImportPrefix) + names_.name_of(function));
    known = stacks_.intern(function);
  }
  return known;
}

ImportFolder::Folded ImportFolder::push(Folded caller, FrameId id) {
  Frame frame = stacks_[id];
  const Function function = stacks_[frame.function];
  if (is_import_machinery(stacks_, function)) return {caller.stack, true, caller.is_in_module};
  // An import hook may run generated code of its own.
  if (!caller.is_loading || stacks_[function.name] != kModuleBody ||
      stacks_[function.file] == "<string>")
    return {stacks_.push(caller.stack, id), caller.is_loading, caller.is_in_module};
  frame.function = renamed(frame.function);
  return {stacks_.push(caller.stack, stacks_.intern(frame)), false, true};
}

StackId ImportFolder::fold(StackId stack) {
  // A caller's id is the smaller. What this adds is folded already, and so adds no more.
  for (auto next = static_cast<uint32_t>(folded_.size()); next <= index_of(stack); ++next) {
    const auto [caller, frame] = stacks_[StackId{next}];
    folded_.push_back(next == 0 ? Folded{} : push(folded_[index_of(caller)], frame));
  }
  const Folded folded = folded_[index_of(stack)];
  const bool ends_in_importlib =
      is_import_machinery(stacks_, stacks_[stacks_.innermost_function(stack)]);
  return ends_in_importlib && !folded.is_in_module
             ? stacks_.push(folded.stack, stacks_.marker(kImportMarker))
             : folded.stack;
}

}  // namespace truestack
