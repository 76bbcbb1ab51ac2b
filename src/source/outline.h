#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace truestack {

// A `def` or a `class`. Lines count from 1.
struct Definition {
  std::string_view name;
  bool is_class = false;
  int32_t first = 0;   // of its first decorator, as in `co_firstlineno`
  int32_t header = 0;  // of the keyword
  int32_t header_end = 0;
  int32_t last = 0;
  int32_t outer = -1;  // the index of the one that it stands in
};

// Those of a Python file, in the order of their headers. Any text may be given.
std::vector<Definition> find_definitions(std::span<const std::string_view> lines);

}  // namespace truestack
