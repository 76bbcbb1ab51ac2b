#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cpython/layout/layout.h"
#include "model/stacks.h"

namespace truestack {

// Where the bytecode from `first_unit` to the next Location's comes from. A unit is two bytes.
struct Location {
  uint32_t first_unit = 0;
  int32_t line = kUnknown;
  int32_t end_line = kUnknown;
  int32_t column = kUnknown;
  int32_t end_column = kUnknown;

  bool operator==(const Location&) const = default;
};

// Ascending, and starting at unit 0. Any bytes give some result.
std::vector<Location> decode_line_table(LineTableFormat format, std::string_view table,
                                        int32_t first_line);

const Location& location_at(const std::vector<Location>& locations, uint32_t unit);

}  // namespace truestack
