#include "native/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace truestack {

std::string demangle(std::string_view symbol) {
  std::string name(symbol);
  // Without the prefix, a C function called `f` would come back as the type `float`.
  if (!symbol.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

}  // namespace truestack
