#include "native/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace truestack {
namespace {

std::string_view without_parameters(std::string_view name) {
  const size_t close = name.rfind(')');
  // As in `(anonymous namespace)::f`, which is how Rust's functions and C++'s data end.
  if (close == std::string_view::npos || name.find("::", close) != std::string_view::npos)
    return name;
  int open = 0;
  for (size_t i = close; i > 0; --i) {
    if (name[i] == ')') ++open;
    if (name[i] == '(' && --open == 0) return name.substr(0, i);
  }
  return name;
}

// Only templates have one.
std::string_view without_return_type(std::string_view name) {
  if (!name.ends_with('>')) return name;
  size_t start = 0;
  int open = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (open == 0 && name.substr(i).starts_with("operator")) break;
    if (name[i] == '<' || name[i] == '(') ++open;
    if (name[i] == '>' || name[i] == ')') --open;
    const bool is_qualifier = name.substr(i).starts_with(" const::");
    if (name[i] == ' ' && open == 0 && !is_qualifier) start = i + 1;
  }
  return name.substr(start);
}

}  // namespace

std::string demangle(std::string_view symbol) {
  // Without the prefix, a C function called `f` would come back as the type `float`.
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  const std::string mangled(symbol.substr(0, symbol.find('@')));
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!plain) return std::string(symbol);
  return std::string(without_return_type(without_parameters(plain.get())))
      .append(symbol.substr(mangled.size()));
}

}  // namespace truestack
