// For each line "MINOR FIRST_LINE UNITS 0xTABLE" on standard input, prints the decoded
// "LINE,END_LINE,COLUMN,END_COLUMN" of every unit, so that a test can compare them with CPython's.

#include <cstdio>
#include <exception>
#include <iostream>
#include <string>

#include "cpython/layout/line_table.h"

int main() try {
  using namespace truestack;
  uint32_t minor = 0;
  int32_t first_line = 0;
  uint32_t units = 0;
  for (std::string hex; std::cin >> minor >> first_line >> units >> hex;) {
    std::string table;
    for (size_t i = 2; i + 1 < hex.size(); i += 2)
      table += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
    const Layout layout = make_layout({0x030000F0U | minor << 16U});
    const auto locations = decode_line_table(layout.line_table, table, first_line);
    for (uint32_t unit = 0; unit < units; ++unit) {
      const Location& at = location_at(locations, unit);
      std::printf("%d,%d,%d,%d ", at.line, at.end_line, at.column, at.end_column);
    }
    std::printf("\n");
  }
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
