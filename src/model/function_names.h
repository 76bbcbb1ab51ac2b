#pragma once

// What the name of a Python function tells about it.

#include <string_view>

namespace truestack {

constexpr std::string_view kModuleBody = "<module>";
constexpr std::string_view kImportPrefix = "import ";  // as an ImportFolder names a module's body

// "run", of "Job.run".
inline std::string_view bare_name(std::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

inline bool is_module_body(std::string_view name) {
  return name == kModuleBody || name.starts_with(kImportPrefix);
}

// A lambda, a generator expression or a comprehension.
inline bool is_anonymous(std::string_view name) {
  return name.ends_with('>') && name != kModuleBody;
}

// Python says so from 3.11.
inline bool is_closure(std::string_view name) {
  return name.find("<locals>") != std::string_view::npos;
}

// By what decorators usually call the function that they return.
inline bool is_named_as_wrapper(std::string_view name) {
  name = bare_name(name);
  while (name.starts_with('_')) name.remove_prefix(1);
  return name == "inner" || name == "call__" || name.starts_with("wrapped") ||
         name.ends_with("wrapper") || name.starts_with("decorated");
}

}  // namespace truestack
