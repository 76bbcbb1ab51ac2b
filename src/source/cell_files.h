#pragma once

// The file names of notebook cells.

#include <cstdint>
#include <string>
#include <string_view>

namespace truestack {

// As IPython compiles a cell: "<ipython-input-3-1f2e>", or in a kernel "/tmp/ipykernel_12/345.py".
bool is_compiled_cell(std::string_view file);

// What a recording has in its place: "In [3]". Further cells of that number, as another kernel has
// them, are "In [3] (2)" and so on.
std::string cell_label(uint64_t number, size_t namesakes);
bool is_cell_label(std::string_view file);

}  // namespace truestack
