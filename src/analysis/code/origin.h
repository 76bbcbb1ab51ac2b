#pragma once

#include <string>
#include <string_view>

#include "model/stacks.h"

namespace truestack {

// Where code comes from, judged by its path alone: a profile is often read on another machine.
struct Origin {
  enum class Kind : uint8_t { Own, StandardLibrary, Installed, Native, Marker };

  Kind kind = Kind::Own;
  std::string path;     // below site-packages or the standard library, if inside; with `/`
  std::string package;  // "json", "numpy"; of the user's own code, its folder
  std::string library;  // "numpy", "libc.so.6", "[standard library]", "[your code]"

  bool is_library() const { return kind != Kind::Own && kind != Kind::Marker; }
};

Origin origin_of(const Stacks& stacks, const Function& function);

// Whether a file name is that of CPython's program or library.
bool is_interpreter(std::string_view library);

}  // namespace truestack
