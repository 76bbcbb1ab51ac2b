#pragma once

// Dataclasses, attrs and namedtuple compile the methods of every class under one name, without a
// file. Only the function object says whose method it is.

#include <optional>
#include <string>
#include <string_view>

namespace truestack {

// The method that such code may be, from its name and file. Empty for all other code.
inline std::string_view generated_method(std::string_view name, std::string_view file) {
  if (!file.starts_with('<') || file.starts_with("<frozen ")) return {};
  if (name == "<lambda>") return "__new__";  // namedtuple's
  const std::string_view method = name.substr(name.rfind('.') + 1);
  return method.starts_with("__") && method.ends_with("__") ? method : std::string_view();
}

// Whether a function's __qualname__ names that method in a class.
inline bool names_method(std::string_view qualified_name, std::string_view method) {
  if (method.empty() || !qualified_name.ends_with(method)) return false;
  qualified_name.remove_suffix(method.size());
  return qualified_name.ends_with('.') && !qualified_name.ends_with("<locals>.");
}

}  // namespace truestack
